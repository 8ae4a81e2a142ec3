// A Windows program that holds os/ to its promises, in the working directory. With arguments it
// plays a part for another test:
//
//     echo WORD...              prints each word, and a zero after it
//     leave                     complains at length, and ends before the `linger` that it starts
//     linger                    waits for the file "released", and complains if it never comes
//     close FILE COMMAND-LINE   runs that, and closes its console once FILE is not empty
#include "base/numbers.h"
#include "os/direct_file.h"
#include "os/folder.h"
#include "os/lock.h"
#include "os/module.h"
#include "os/pages.h"
#include "os/program.h"
#include "os/system.h"
#include "os/team.h"
#include "os/terminal.h"
#include "os/thread.h"
#include "os/windows/wide.h"

static vf_error error;

#define CHECK(holds) check(holds, #holds, __LINE__)

static void check(bool holds, const char *text, int line) {
    if (holds)
        return;
    fprintf(stderr, "promises.c:%d: not so: %s. %s\n", line, text, error.message);
    exit(1);
}

static void check_refusal(bool succeeded, const char *part) {
    CHECK(!succeeded && strstr(error.message, part));
    error = (vf_error){0};
}

static bool is_text(char *made, const char *wanted) {
    bool is = made && strcmp(made, wanted) == 0;
    vf_free(made);
    return is;
}

static void save(const char *path, const char *text) {
    vf_file file;
    CHECK(vf_file_create(&file, path, &error) && vf_file_append(&file, text, &error) &&
          vf_file_commit(&file, &error));
    vf_file_close(&file);
}

static bool holds(const vf_file *file, const char *text) {
    char found[64] = "";
    return vf_file_read(file, 0, found, file->bytes, &error) && strcmp(found, text) == 0;
}

static bool has_text(const char *path, const char *text) {
    vf_file file;
    bool has = vf_file_open(&file, path, &error) && holds(&file, text);
    vf_file_close(&file);
    return has;
}

static bool list_entry(void *list, vf_entry entry, vf_error *fault) {
    (void)fault;
    sprintf(strchr(list, 0), "%s%s ", entry.name, entry.is_folder ? "/" : "");
    return true;
}

static bool has_entries(const char *folder, const char *wanted) {
    char list[VF_MAX_PATH_BYTES] = "";
    return vf_folder_visit_in_order(folder, list_entry, list, &error) && strcmp(list, wanted) == 0;
}

static void paths_have_drives_and_either_slash(void) {
    static const char *const parents[][2] = {{"C:\\a\\b", "C:\\a"},
                                             {"C:/a", "C:/"},
                                             {"C:\\", "C:\\"},
                                             {"C:a", "C:"},
                                             {"a\\b/c", "a\\b"},
                                             {"\\a", "\\"},
                                             {"a", "."},
                                             {"\\\\host\\share\\a", "\\\\host\\share"}};
    for (int i = 0; i < VF_COUNT(parents); i++)
        CHECK(is_text(vf_path_parent(parents[i][0], &error), parents[i][1]));
    CHECK(strcmp(vf_path_name("C:a.wav"), "a.wav") == 0 && !*vf_path_extension("a.b\\c"));
    CHECK(vf_path_is_absolute("c:/a") && vf_path_is_absolute("\\\\host\\a") &&
          !vf_path_is_absolute("a\\b"));
    CHECK(wcscmp(vf_wide_path("//host/share/a/../b").text, L"\\\\?\\UNC\\host\\share\\b") == 0);
    CHECK(strcmp(vf_narrow_path(L"\\\\?\\UNC\\host\\share\\b").text, "//host/share/b") == 0);
    CHECK(is_text(vf_path_resolved("c:\\windows\\system32\\..", &error), "C:/windows"));
    CHECK(vf_path_kind_of("C:\\") == VF_PATH_FOLDER && vf_path_kind_of("NUL") != VF_PATH_FILE);
    check_refusal(vf_file_create(&(vf_file){0}, "a:b/c:d", &error), "Windows allows none of");
    check_refusal(vf_file_create(&(vf_file){0}, "what?", &error), "Windows allows none of");
}

static void paths_may_be_long_and_in_any_script(void) {
    char folder[VF_MAX_PATH_BYTES] = "long";
    for (int i = 0; i < 30; i++)
        sprintf(strchr(folder, 0), "%cdonnées 声音 🎤 %d", i % 2 ? '/' : '\\', i);
    CHECK(vf_make_folders(vf_path_in(folder, "b").text, &error));
    save(vf_path_in(folder, "é.txt").text, "a\r\n\x1A.");
    save(vf_path_in(folder, ".hidden").text, "");
    CHECK(has_entries(folder, "b/ é.txt "));
    char *resolved = vf_path_resolved(folder, &error);
    CHECK(strlen(resolved) / 2 > MAX_PATH && vf_path_has_drive(resolved) &&
          !strchr(resolved, '\\'));
    CHECK(vf_same_file(folder, resolved) && !vf_same_file(folder, "long"));
    CHECK(has_text(vf_path_in(resolved, "é.txt").text, "a\r\n\x1A."));
    vf_disk disk = vf_disk_of(vf_path_in(folder, "not/yet").text);
    CHECK(disk.is_writable && disk.free_bytes > 0 && disk.free_bytes < INT64_MAX);
}

static void a_save_is_whole_or_absent_and_replaces_an_open_file(void) {
    vf_file draft, reader;
    CHECK(vf_make_folders("saves", &error));
    save("saves/a", "old");
    CHECK(vf_file_create(&draft, "saves/a", &error) && vf_file_append(&draft, "half", &error));
    CHECK(has_text("saves/a", "old"));
    vf_file_close(&draft);
    CHECK(has_entries("saves", "a ") && vf_file_open(&reader, "saves/a", &error));
    save("saves/a", "new");
    CHECK(has_text("saves/a", "new") && holds(&reader, "old") && !vf_file_is_in_place(&reader));
    vf_file_close(&reader);
    CHECK(has_entries("saves", "a "));
}

static void close_soon(void *file) {
    vf_sleep(0.1);
    CloseHandle(file);
}

static void a_save_waits_for_a_scanner_and_spares_a_file_that_stays_in_use(void) {
    save("scanned", "old");
    HANDLE scanner =
        CreateFileW(L"scanned", GENERIC_READ, FILE_SHARE_READ, NULL, OPEN_EXISTING, 0, NULL);
    vf_file draft;
    CHECK(vf_file_create(&draft, "scanned", &error) && vf_file_append(&draft, "new", &error));
    check_refusal(vf_file_commit(&draft, &error), "Another program has it open");
    CHECK(has_text("scanned", "old"));
    vf_thread closer = {close_soon, scanner};
    CHECK(vf_thread_start(&closer, &error) && vf_file_commit(&draft, &error));
    vf_thread_join(&closer);
    vf_file_close(&draft);
    CHECK(has_text("scanned", "new"));
}

static void locks_exclude_writers_but_not_readers(void) {
    vf_file first, second;
    CHECK(vf_file_open_journal(&first, "journal", &error) &&
          vf_file_append(&first, "line", &error));
    check_refusal(vf_file_open_journal(&second, "journal", &error), "another process");
    CHECK(has_text("journal", "line"));
    vf_file_close(&first);
    CHECK(vf_file_open_journal(&second, "journal", &error) && second.bytes == 4);
    vf_file_close(&second);
    CHECK(vf_lock_try(&first, "lock", &error) && !vf_lock_try(&second, "lock", &error) &&
          error.status == VF_OK);
    vf_file_close(&first);
}

static void a_spill_file_passes_4_gib_and_leaves_nothing(void) {
    const int64_t far_offset = 5 * VF_GIB;
    char *block = vf_pages_map(VF_SECTOR_BYTES);
    vf_direct_file file;
    CHECK(vf_direct_file_open(&file, "spill", far_offset + VF_SECTOR_BYTES, &error));
    *block = 1;
    CHECK(vf_direct_file_write(&file, far_offset, block, VF_SECTOR_BYTES, &error));
    CHECK(vf_direct_file_read(&file, VF_GIB, block, VF_SECTOR_BYTES, &error) && *block == 0);
    CHECK(vf_direct_file_read(&file, far_offset, block, VF_SECTOR_BYTES, &error) && *block == 1);
    vf_direct_file_close(&file);
    vf_remove_folder("spill");
    CHECK(vf_path_kind_of("spill") == VF_PATH_ABSENT);
}

static void the_peak_follows_the_pages_that_are_touched(void) {
    const int64_t bytes = 64 * VF_MIB, before = vf_resident_bytes();
    char *pages = vf_pages_map(bytes);
    CHECK(pages && vf_resident_bytes() < before + bytes / 8);
    memset(pages, 1, bytes);
    vf_pages_unmap(pages, bytes);
    CHECK(vf_resident_bytes() < before + bytes / 8 &&
          vf_peak_resident_bytes() > before + bytes - VF_MIB);
    vf_resources room = vf_available_resources("");
    CHECK(room.bytes > bytes && room.bytes <= vf_machine_bytes() && room.cores > 0);
}

static void a_child_gets_its_arguments_and_the_environment_as_they_are(void) {
    vf_set_env("PATH", vf_path_in(".;;\"C:\\none\"", "..;%s", vf_own_folder().text).text);
    char *program = vf_program_find("promises", &error);
    const char *const arguments[] = {program,     "echo",          "",  "a b", "\"", "a\\",
                                     "\\\\\"\\b", "%PATH% & é声🎤", NULL};
    static const char wanted[] = "\0a b\0\"\0a\\\0\\\\\"\\b\0%PATH% & é声🎤";
    char found[sizeof wanted];
    vf_file output;
    vf_exit_status outcome;
    vf_set_env("COMPLAINT", "dernière 行");
    CHECK(program && vf_file_open_scratch(&output, &error) &&
          vf_program_run((vf_program){arguments, &output}, &outcome, &error));
    vf_file_measure(&output);
    CHECK(output.bytes == sizeof wanted && vf_file_read(&output, 0, found, sizeof found, &error));
    CHECK(memcmp(found, wanted, sizeof wanted) == 0);
    CHECK(outcome.succeeded && strcmp(outcome.last_line, "dernière 行") == 0);
    check_refusal(
        vf_program_run((vf_program){(const char *[]){"none.exe", NULL}}, &outcome, &error),
        "cannot run none.exe");
}

static void a_child_is_heard_out_but_not_what_it_leaves_running(void) {
    vf_path program = vf_path_in(vf_own_folder().text, "promises.exe");
    vf_exit_status outcome;
    CHECK(vf_program_run((vf_program){(const char *[]){program.text, "leave", NULL}}, &outcome,
                         &error));
    save("released", "");
    CHECK(outcome.succeeded && strcmp(outcome.last_line, "line 99999") == 0);
}

enum { TEAM = 5, ROUNDS = 200 };

typedef struct {
    int threads, counts[TEAM];
    atomic_uint arrivals; // a bit for each thread
} meeting;

// A sum that tells 64 bits of precision from 53.
static void count_if_precise(void *context, int thread) {
    meeting *m = context;
    volatile long double small = 0x1p-60L;
    if (!(atomic_fetch_or(&m->arrivals, 1U << thread) >> thread & 1))
        m->counts[thread] += 1 + small > 1;
    while (m->arrivals != (1U << m->threads) - 1)
        vf_thread_yield();
}

static void lead_team(void *unused) {
    (void)unused;
    meeting m = {0};
    CHECK(vf_team_start(TEAM, &error));
    for (int round = 0; round < ROUNDS; round++) {
        m.threads = round % 2 ? TEAM : 2;
        m.arrivals = 0;
        vf_team_run(m.threads, count_if_precise, &m);
    }
    for (int i = 0; i < TEAM; i++)
        CHECK(m.counts[i] == (i < 2 ? ROUNDS : ROUNDS / 2));
}

// The second pair takes over the teams of the first.
static void teams_work_side_by_side_with_the_same_arithmetic(void) {
    for (int pair = 0; pair < 2; pair++) {
        vf_thread a = {lead_team}, b = {lead_team};
        CHECK(vf_thread_start(&a, &error) && vf_thread_start(&b, &error));
        vf_thread_join(&a);
        vf_thread_join(&b);
    }
}

static int echo(char **words) {
    for (; *words; words++)
        fwrite(*words, 1, strlen(*words) + 1, stdout);
    fprintf(stderr, "first\r\n%s\r\n", vf_env("COMPLAINT"));
    return 0;
}

static HANDLE start(const char *command_line) {
    PROCESS_INFORMATION child;
    CHECK(CreateProcessW(NULL, vf_wide(command_line).text, NULL, NULL, true, 0, NULL, NULL,
                         &(STARTUPINFOW){sizeof(STARTUPINFOW)}, &child));
    return child.hProcess;
}

static int leave(void) {
    start("promises linger");
    for (int i = 0; i < 100000; i++)
        fprintf(stderr, "line %d\n", i);
    return 0;
}

static int linger(void) {
    for (int i = 0; vf_path_kind_of("released") == VF_PATH_ABSENT; i++) {
        CHECK(i < 2000);
        vf_sleep(0.01);
    }
    return 0;
}

// Windows tells a process of it by calling this routine on a new thread, and then waits.
static int close_console(const char *file, const char *command_line) {
    HANDLE child = start(command_line);
    while (!vf_stamp_of(file).bytes)
        CHECK(WaitForSingleObject(child, 10) == WAIT_TIMEOUT);
    LPTHREAD_START_ROUTINE routine = NULL;
    CHECK(vf_library_function("kernelbase.dll", "CtrlRoutine", &routine));
    HANDLE handler = CreateRemoteThread(child, NULL, 0, routine, (void *)CTRL_CLOSE_EVENT, 0, NULL);
    CHECK(handler && WaitForSingleObject(handler, INFINITE) == WAIT_OBJECT_0);
    TerminateProcess(child, 1);
    return 0;
}

static int play(const char *part, char **words) {
    if (strcmp(part, "echo") == 0)
        return echo(words);
    if (strcmp(part, "close") == 0)
        return close_console(words[0], words[1]);
    return strcmp(part, "leave") == 0 ? leave() : linger();
}

int main(int count, char **words) {
    words = vf_terminal_init(words);
    if (count > 1)
        return play(words[1], words + 2);
    paths_have_drives_and_either_slash();
    paths_may_be_long_and_in_any_script();
    a_save_is_whole_or_absent_and_replaces_an_open_file();
    a_save_waits_for_a_scanner_and_spares_a_file_that_stays_in_use();
    locks_exclude_writers_but_not_readers();
    a_spill_file_passes_4_gib_and_leaves_nothing();
    the_peak_follows_the_pages_that_are_touched();
    a_child_gets_its_arguments_and_the_environment_as_they_are();
    a_child_is_heard_out_but_not_what_it_leaves_running();
    teams_work_side_by_side_with_the_same_arithmetic();
    return 0;
}
