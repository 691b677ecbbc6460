/* Sets apart what an ordinary run never reaches. Linux maps 64 KiB around each page of a program that is touched, so
   start-up costs less when the rest lies close together. A wrong guess here costs only time. */
SECTIONS {
    .rodata.cold : { *libc.a:C-*(.rodata*) *libc.a:fpioconst.o(.rodata*) *(.rodata.*dec2flt* .rodata.*gimli*) }
} INSERT AFTER .rodata;

SECTIONS {
    .text.cold : {
        /* Backtraces */
        *(.text._*gimli[0-9]* .text._*addr2line[0-9]* .text._*backtrace* .text._*miniz* .text._*demangle[0-9]*)
        *(.text._*Debug*) *libgcc_eh.a:*(.text)
        /* doctor, which starts programs and reads reports */
        *(.text._*doctor* .text._*serde*..de..* .text._*serde_json2de* .text._*serde_json..read* .text._*dec2flt*)
        *(.text._*3sys7process*Command* .text._*mpmc*)
        /* The C library's streams, locales, resolver, threads and loader, and string functions for other processors */
        *libc.a:*printf*(.text) *libc.a:*ops.o(.text) *libc.a:io[fgps]*(.text) *libc.a:strto*(.text)
        *libc.a:gconv*(.text) *libc.a:*locale*(.text) *libc.a:*gettext*(.text) *libc.a:*msgcat*(.text) *libc.a:plural*(.text)
        *libc.a:res*(.text) *libc.a:ifaddrs.o(.text) *libc.a:pthread_c*(.text)
        *libc.a:dl-open.o(.text) *libc.a:dl-close.o(.text) *libc.a:dl-deps.o(.text) *libc.a:dl-profile.o(.text)
        *libc.a:*case*-*(.text*) *libc.a:*cpy-*(.text*) *libc.a:wcs*-*(.text*) *libc.a:*-sse*(.text*) *libc.a:*-ssse*(.text*)
    }
} INSERT BEFORE .text;
