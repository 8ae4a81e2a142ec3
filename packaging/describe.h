// Prints the program's commands and flags in the forms that other programs read.
#ifndef PACKAGING_DESCRIBE_H
#define PACKAGING_DESCRIBE_H

void print_manual(void);

// Only the table that completion.bash consults.
void print_bash_choices(void);
void print_zsh_completion(void);
void print_fish_completion(void);

// The Python package's functions, and the facts about options that it needs when it runs.
void print_python_functions(void);
void print_python_table(void);

#endif
