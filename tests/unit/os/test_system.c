// Sizes as people write them, text as they save it, and the room that the system leaves.
#include "base/strings.h"
#include "formats/lines.h"
#include "job/job.h"
#include "os/path.h"
#include "os/system.h"
#include "runtime/budget.h"
#include "support/testing.h"

#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/asan_interface.h>
#endif

TEST(sizes_are_powers_of_1024_and_need_a_unit) {
    const char *const four[] = {"4G", "4GB", "4 GiB", "4g", "4096M", "4.0gib"};
    const char *const wrong[] = {"4",    "",     "G",    "-1G",  "0G",           "4X",
                                 "4Gb!", "1,5G", "nanG", "1e3M", "99999999999T", "4B"};
    int64_t bytes = 0;
    for (int i = 0; i < VF_COUNT(four); i++)
        CHECK(vf_parse_size(four[i], &bytes) && bytes == 4 * VF_GIB);
    CHECK(vf_parse_size("1.5g", &bytes) && bytes == 1536 * VF_MIB);
    for (int i = 0; i < VF_COUNT(wrong); i++)
        CHECK(!vf_parse_size(wrong[i], &bytes));
    assert_string_equal(vf_size_flag(VF_MIB + 1).text, "2M");
}

#define BYTES(literal) literal, sizeof(literal) - 1

TEST(lines_read_the_same_however_they_were_saved) {
    static const struct {
        const char *data;
        size_t bytes;
    } files[] = {
        {BYTES("a\xC3\xA9\n\n\xE2\x82\xAC\xF0\x9F\x8E\xA4\n")},
        {BYTES("\xEF\xBB\xBF"
               "a\xC3\xA9\r\n\r\n\xE2\x82\xAC\xF0\x9F\x8E\xA4")},
        {BYTES("a\xC3\xA9\r\r\xE2\x82\xAC\xF0\x9F\x8E\xA4\r")},
        {BYTES("\xFF\xFE"
               "a\0\xE9\0\r\0\n\0\n\0\xAC\x20\x3C\xD8\xA4\xDF")},
        {BYTES("\xFE\xFF\0a\0\xE9\0\n\0\n\x20\xAC\xD8\x3C\xDF\xA4")},
        {BYTES("\xFF\xFE\0\0a\0\0\0\xE9\0\0\0\n\0\0\0\n\0\0\0\xAC\x20\0\0\xA4\xF3\x01\0")},
    };
    for (int i = 0; i < VF_COUNT(files); i++) {
        vf_error error = {0};
        transcript read = {0};
        vf_lines lines;
        write_bytes("list", files[i].data, files[i].bytes);
        CHECK_OK(vf_lines_open(&lines, "list", NULL, &error), error);
        for (const char *line = NULL; (line = vf_lines_next(&lines, &error));)
            note_message(&read, format("%d:%s", (int)lines.place.number, line));
        vf_lines_close(&lines);
        assert_string_equal(read.text, "1:a\xC3\xA9\n2:\n3:\xE2\x82\xAC\xF0\x9F\x8E\xA4\n");
    }
}

TEST(a_long_file_can_be_read_again_from_any_line_and_fails_at_its_invalid_one) {
    enum { LINES = 3000 };
    // Windows-1258 holds each letter back, and ISO-2022-JP shifts between sets.
    const char *const files[][3] = {{"UTF-8", "€%d€\r\n", "€%d€"},
                                    {"windows-1258", "\xE2%d\xE2\n", "â%dâ"},
                                    {"ISO-2022-JP", "%d\033$B$\"$\"\033(B\r\n", "%dああ"}};
    for (int i = 0; i < VF_COUNT(files); i++) {
        vf_error error = {0};
        vf_buffer text = {0};
        vf_lines lines;
        const char *gap = strstr(files[i][1], "%d"), *read_gap = strstr(files[i][2], "%d");
        for (int n = 0; n < LINES; n++)
            vf_buffer_format(&text, &error, "%.*s%d%s", (int)(gap - files[i][1]), files[i][1], n,
                             gap + 2);
        vf_buffer_add_text(&text, "a\x81\n", &error);
        write_text("list", text.items);
        CHECK_OK(vf_lines_open(&lines, "list", files[i][0], &error), error);
        for (int n = 0; n < LINES; n++) {
            vf_line_place place = lines.place;
            for (int ahead = 0; ahead < 2 && n + ahead < LINES; ahead++)
                CHECK_OK(vf_lines_next(&lines, &error), error);
            lines.place = place;
            assert_string_equal(
                vf_lines_next(&lines, &error),
                format("%.*s%d%s", (int)(read_gap - files[i][2]), files[i][2], n, read_gap + 2));
        }
        CHECK(!vf_lines_next(&lines, &error));
        CHECK_HAS(error.message, format("list, line 3001: the text is not valid %s", files[i][0]));
        vf_lines_close(&lines);
        vf_free(text.items);
    }
}

TEST(reserved_memory_is_charged_at_once_and_resident_only_once_committed) {
    const int64_t bytes = 24 * VF_MIB;
    vf_error error = {0};
    // The C library now takes blocks of this size from its heap, and clears them.
    for (int i = 0; i < 2; i++)
        vf_free(vf_alloc_resident(bytes + VF_MIB, 1, &error));
    vf_heap_trim();
    vf_heap_set_limit((vf_heap_limit){vf_heap_held() + VF_MIB, "over the limit"});
    int64_t before = vf_resident_bytes(), charged = 0, *outer = vf_charge_to(&charged);
    char *block = vf_alloc_reserved(bytes, 1, &error);
    int64_t while_reserved = vf_resident_bytes() - before, charged_when_open = charged;
    vf_heap_commit();
    int64_t once_committed = vf_resident_bytes() - before;
    bool is_zeroed = block && !block[0] && !block[bytes - 1];
    vf_free(block);
    vf_charge_to(outer);
    CHECK(is_zeroed && charged_when_open >= bytes && charged == 0);
    CHECK(SANITIZED || (while_reserved < VF_MIB && once_committed > bytes - VF_MIB));
}

TEST(paths_are_joined_by_one_separator_and_never_overflow) {
    assert_string_equal(vf_path_in("a", "b-%d", 1).text, "a/b-1");
    assert_string_equal(vf_path_in("a/", "b").text, "a/b");
    char long_name[VF_MAX_PATH_BYTES + 9] = "";
    memset(long_name, 'a', sizeof long_name - 1);
    assert_int_equal(strlen(vf_path_in(long_name, "b").text), VF_MAX_PATH_BYTES);
    assert_int_equal(strlen(vf_path_in("a", "%s", long_name).text), VF_MAX_PATH_BYTES);
}

TEST(the_portable_string_functions_agree_with_the_c_library) {
    const char *const texts[] = {"", "a", "A", "ab", "aB_", "cAb", "_", "\xC3\xA9", "a_b_"};
    for (int i = 0; i < VF_COUNT(texts) * VF_COUNT(texts); i++) {
        const char *a = texts[i / VF_COUNT(texts)], *b = texts[i % VF_COUNT(texts)];
        assert_int_equal(vf_clamp(vf_strcasecmp(a, b), -1, 1), vf_clamp(strcasecmp(a, b), -1, 1));
        assert_int_equal(!vf_strncasecmp(a, b, 2), !strncasecmp(a, b, 2));
        assert_int_equal(vf_strnlen(a, strlen(b)), strnlen(a, strlen(b)));
        assert_ptr_equal(vf_strcasestr(a, b), strcasestr(a, b));
        assert_ptr_equal(vf_memmem(a, strlen(a), b, strlen(b)), memmem(a, strlen(a), b, strlen(b)));
        char copies[2][8], *ours = copies[0], *theirs = copies[1];
        snprintf(ours, sizeof *copies, "%s", a);
        snprintf(theirs, sizeof *copies, "%s", a);
        while (theirs)
            assert_string_equal(vf_strsep(&ours, b), strsep(&theirs, b));
        assert_null(vf_strsep(&ours, b));
    }
}

TEST(a_created_file_replaces_the_old_one_only_when_committed) {
    vf_error error = {0};
    vf_file file;
    write_text("name", "old");
    for (int commit = 0; commit < 2; commit++) {
        CHECK(vf_file_create(&file, "name", &error) && vf_file_append(&file, "new", &error));
        const char *draft = format("%s", file.draft);
        CHECK(!commit || vf_file_commit(&file, &error));
        vf_file_close(&file);
        assert_string_equal(read_file("name", NULL), commit ? "new" : "old");
        CHECK(!exists(draft));
    }
}

static void describe_machine(const char *groups) {
    write_text("proc/meminfo", "MemTotal: 16777216 kB\nMemAvailable: 8388608 kB\n");
    write_text("proc/self/status", "RssAnon:\t 0 kB\n");
    write_text("proc/self/cgroup", groups);
}

TEST(without_a_limit_the_room_is_what_the_machine_has_free) {
    describe_machine("0::/user\n");
    write_text("sys/fs/cgroup/user/memory.max", "max\n");
    vf_resources room = vf_available_resources(".");
    CHECK(room.bytes == 8 * VF_GIB && !room.in_container && room.cores >= 1);
}

TEST(a_version_2_limit_counts_from_any_ancestor_and_forgives_cached_files) {
    describe_machine("0::/pod/box\n");
    write_text("sys/fs/cgroup/pod/box/memory.max", "max\n");
    write_text("sys/fs/cgroup/pod/memory.max", "2147483648\n");
    write_text("sys/fs/cgroup/pod/memory.current", "1073741824\n");
    write_text("sys/fs/cgroup/pod/memory.stat",
               "anon 1\ninactive_file 268435456\nactive_file 268435456\n");
    write_text("sys/fs/cgroup/pod/cpu.max", "50000 100000\n");
    vf_resources room = vf_available_resources(".");
    CHECK(room.bytes == 1536 * VF_MIB && room.in_container && room.cores == 1);
}

TEST(a_version_1_limit_is_found_where_a_container_mounts_it) {
    describe_machine("5:cpu,cpuacct:/docker/abc\n4:memory:/docker/abc\n");
    write_text("sys/fs/cgroup/memory/memory.limit_in_bytes", "536870912\n");
    write_text("sys/fs/cgroup/memory/memory.usage_in_bytes", "134217728\n");
    vf_resources room = vf_available_resources(".");
    CHECK(room.bytes == 384 * VF_MIB && room.in_container);

    vf_error error = {0};
    vf_budget usual = vf_budget_for(VF_DEFAULT_BUDGET, 100 * VF_MIB, room);
    CHECK(usual.bytes > room.bytes / 2 && usual.bytes < room.bytes &&
          vf_budget_fits(usual, &error));
    CHECK(!vf_budget_fits(vf_budget_for(VF_GIB, 100 * VF_MIB, room), &error) &&
          error.status == VF_NO_FIT);
    CHECK_HAS(error.message, "384.0 MiB is free within this container's limit");
    CHECK_HAS(error.message, "--memory 100M");
}

TEST(limits_that_hide_or_only_throttle_count_too) {
    describe_machine("4:memory:/docker/abc\n");
    write_text("sys/fs/cgroup/memory/memory.limit_in_bytes", "9223372036854771712\n");
    write_text("sys/fs/cgroup/memory/memory.stat",
               "cache 0\nhierarchical_memory_limit 536870912\n");
    CHECK(vf_available_resources(".").bytes == 512 * VF_MIB);
    describe_machine("0::/box\n");
    write_text("sys/fs/cgroup/box/memory.max", "2147483648\n");
    write_text("sys/fs/cgroup/box/memory.high", "1073741824\n");
    CHECK(vf_available_resources(".").bytes == VF_GIB);
}

TEST(a_copy_has_every_byte) {
    vf_error error = {0};
    for (int count = 0; count <= 20000; count += 10000) {
        write_bytes("original", voiced_sound(count, 22050, 1), count * sizeof(float));
        CHECK_OK(vf_copy_file("original", "copy", &error), error);
        CHECK(same_bytes("original", "copy"));
    }
    CHECK(!vf_copy_file("absent", "other", &error) && !exists("other"));
}

TEST(huge_pages_that_come_unasked_count_for_each_stack) {
    describe_machine("0::/\n");
    write_text("sys/kernel/mm/transparent_hugepage/enabled", "always [madvise] never\n");
    CHECK(vf_available_resources(".").huge_stack_bytes == 0);
    write_text("sys/kernel/mm/transparent_hugepage/enabled", "[always] madvise never\n");
    CHECK(vf_available_resources(".").huge_stack_bytes == 2 * VF_MIB);
}

TEST(the_sanitizer_sees_the_end_of_an_arena) {
#ifdef __SANITIZE_ADDRESS__
    enum { SIZE = 5000 };
    char *arena = vf_pages_take(SIZE, &(vf_error){0});
    CHECK(!__asan_region_is_poisoned(arena, SIZE) && __asan_address_is_poisoned(arena + SIZE));
    vf_pages_release(arena, SIZE);
    CHECK(!__asan_address_is_poisoned(arena + SIZE));
#else
    skip();
#endif
}

int main(int argc, char **argv) {
    const struct CMUnitTest tests[] = {
        LIST(sizes_are_powers_of_1024_and_need_a_unit),
        LIST(a_long_file_can_be_read_again_from_any_line_and_fails_at_its_invalid_one),
        LIST(reserved_memory_is_charged_at_once_and_resident_only_once_committed),
        LIST(the_sanitizer_sees_the_end_of_an_arena),
        LIST(a_copy_has_every_byte),
        LIST(paths_are_joined_by_one_separator_and_never_overflow),
        LIST(the_portable_string_functions_agree_with_the_c_library),
        LIST(lines_read_the_same_however_they_were_saved),
        LIST(a_created_file_replaces_the_old_one_only_when_committed),
        LIST(without_a_limit_the_room_is_what_the_machine_has_free),
        LIST(a_version_2_limit_counts_from_any_ancestor_and_forgives_cached_files),
        LIST(a_version_1_limit_is_found_where_a_container_mounts_it),
        LIST(limits_that_hide_or_only_throttle_count_too),
        LIST(huge_pages_that_come_unasked_count_for_each_stack),
    };
    return run_selected(argc, argv, tests, VF_COUNT(tests));
}
