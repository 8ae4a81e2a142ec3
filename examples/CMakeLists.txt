cmake_minimum_required(VERSION 3.18)
project(voicefit_example LANGUAGES C)

find_package(voicefit 1 REQUIRED)
add_executable(train train.c)
target_link_libraries(train PRIVATE voicefit::voicefit)
