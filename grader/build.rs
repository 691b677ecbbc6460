//! Compiles the library that stands in for loopback, which `grader` carries inside itself.

fn main() {
    let source = "src/process/network/loopback.c";
    println!("cargo::rerun-if-changed={source}");
    let library = std::env::var("OUT_DIR").expect("cargo sets it") + "/loopback.so";
    // Linked against no C library, it names no version of one, and so loads on any machine.
    let flags = "-shared -fPIC -nostdlib -O1 -s -Wall -fno-stack-protector -U_FORTIFY_SOURCE -Wl,--no-as-needed -l:libdl.so.2";
    let mut compiler = std::process::Command::new(cc::Build::new().get_compiler().path());
    let status = compiler
        .args([source, "-o", &library])
        .args(flags.split(' '))
        .status();
    assert!(
        status.is_ok_and(|status| status.success()),
        "cannot compile {source}"
    );
}
