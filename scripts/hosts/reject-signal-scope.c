// Runs a command as if on those RHEL 9 kernels that report Landlock ABI 6 but answer EINVAL to its signal scope.
// For root on x86-64. It traces the command, because a seccomp filter cannot read a ruleset, and a seccomp
// listener would take the only one that runner may have.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/user.h>
#include <sys/wait.h>
#include <unistd.h>

// Where `scoped` lies in struct landlock_ruleset_attr, and its bit LANDLOCK_SCOPE_SIGNAL.
enum { SCOPED_OFFSET = 16, SCOPE_SIGNAL = 2 };
enum { SCOPE_ABSTRACT_SOCKET = 1, ASK_FOR_VERSION = 1 };

static void check(long result, const char *what) {
    if (result < 0) {
        perror(what);
        exit(1);
    }
}

static int accepts(unsigned long scope) {
    unsigned long ruleset[] = {0, 0, scope};
    return syscall(SYS_landlock_create_ruleset, ruleset, sizeof ruleset, 0) >= 0; // Closed by exec.
}

static void start(char **command) {
    struct sock_filter filter[] = {
        BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
        BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_landlock_create_ruleset, 0, 1),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
        BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
    };
    struct sock_fprog program = {sizeof filter / sizeof *filter, filter};
    raise(SIGSTOP);
    check(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &program), "seccomp");
    if (syscall(SYS_landlock_create_ruleset, NULL, 0, ASK_FOR_VERSION) != 6 || !accepts(SCOPE_ABSTRACT_SOCKET) ||
        accepts(SCOPE_SIGNAL) || errno != EINVAL) {
        fputs("reject-signal-scope: needs a kernel with Landlock ABI 6\n", stderr);
        exit(1);
    }
    check(execvp(command[0], command), command[0]);
}

static void reject_if_scoped(pid_t pid) {
    struct user_regs_struct call;
    if (ptrace(PTRACE_GETREGS, pid, 0, &call) < 0 || call.rsi <= SCOPED_OFFSET) return;
    if (ptrace(PTRACE_PEEKDATA, pid, call.rdi + SCOPED_OFFSET, 0) & SCOPE_SIGNAL) {
        call.orig_rax = -1; // The kernel skips the call, and returns rax.
        call.rax = -EINVAL;
        ptrace(PTRACE_SETREGS, pid, 0, &call);
    }
}

int main(int argc, char **argv) {
    if (argc < 2) return 2;
    pid_t command = fork();
    check(command, "fork");
    if (command == 0) start(argv + 1);

    int status;
    check(waitpid(command, &status, WUNTRACED), "waitpid");
    long options = PTRACE_O_TRACESECCOMP | PTRACE_O_TRACEFORK | PTRACE_O_TRACEVFORK | PTRACE_O_TRACECLONE;
    check(ptrace(PTRACE_SEIZE, command, 0, options), "ptrace");
    kill(command, SIGCONT);

    for (;;) {
        pid_t pid = waitpid(-1, &status, __WALL);
        check(pid, "waitpid");
        if (!WIFSTOPPED(status)) {
            if (pid == command) return WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status);
            continue;
        }
        int event = status >> 16, signal = WSTOPSIG(status);
        if (event == PTRACE_EVENT_SECCOMP) reject_if_scoped(pid);
        if (event == PTRACE_EVENT_STOP && signal != SIGTRAP) {
            ptrace(PTRACE_LISTEN, pid, 0, 0); // Stopped by a signal, so it stays stopped.
        } else {
            ptrace(PTRACE_CONT, pid, 0, event ? 0 : signal);
        }
    }
}
