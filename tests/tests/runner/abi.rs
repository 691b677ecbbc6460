//! The rules hold for 32-bit system calls too.

#![cfg(target_arch = "x86_64")]

use e2e::{Host, World, json, on};

use crate::fixtures::*;

const BASE: u32 = 0x0804_8000;
const CODE: usize = 0x100;
/// Where a program's data is loaded.
const DATA: u32 = BASE + 0x200;

/// A program that makes one call through `int 0x80`, and exits with 1 if that failed. A 64-bit program can do so too.
fn program(w: &World, bits: u32, number: u32, arguments: [u32; 3], data: &[u8]) -> String {
    let mut code = Vec::new();
    // mov eax, ebx, ecx, edx
    for (opcode, value) in [0xb8, 0xbb, 0xb9, 0xba]
        .into_iter()
        .zip([number].into_iter().chain(arguments))
    {
        code.push(opcode);
        code.extend(value.to_le_bytes());
    }
    code.extend([0xcd, 0x80, 0xc1, 0xe8, 31]); // int 0x80; shr eax, 31
    code.extend(match bits {
        32 => [0x89, 0xc3, 0xb8, 1, 0, 0, 0, 0xcd, 0x80], // mov ebx, eax; mov eax, exit; int 0x80
        _ => [0x89, 0xc7, 0xb8, 60, 0, 0, 0, 0x0f, 0x05], // mov edi, eax; mov eax, exit; syscall
    });

    let (entry, size) = (BASE + CODE as u32, DATA - BASE + data.len() as u32);
    // The ELF header after its first 16 bytes, then one segment that is the whole file.
    let words: &[u32] = match bits {
        32 => &[
            0x3_0002, 1, entry, 52, 0, 0, 0x20_0034, 1, 0, 1, 0, BASE, BASE, size, size, 5, 0x1000,
        ],
        _ => &[
            0x3e_0002, 1, entry, 0, 64, 0, 0, 0, 0, 0x38_0040, 1, 0, 1, 5, 0, 0, BASE, 0, BASE, 0,
            size, 0, size, 0, 0x1000, 0,
        ],
    };
    let mut file = vec![0x7f, b'E', b'L', b'F', (bits / 32) as u8, 1, 1];
    file.resize(16, 0);
    file.extend(words.iter().flat_map(|word| word.to_le_bytes()));
    file.resize(CODE, 0);
    file.extend(code);
    file.resize((DATA - BASE) as usize, 0);
    file.extend(data);
    w.script(format!("call-{number}-from-{bits}"), file)
}

/// Not every kernel has the 32-bit interface.
fn kernel_runs_32_bits(w: &World) -> bool {
    w.sh(&program(w, 64, GETPID, [0; 3], &[])).run().code == 0
}

const CHMOD: u32 = 15;
const GETPID: u32 = 20;
const KILL: u32 = 37;
const SOCKETCALL: u32 = 102;
const UNSHARE: u32 = 310;
const SOCKET: u32 = 359;

#[test]
fn a_32_bit_program_runs_or_the_message_says_that_it_cannot() {
    on(Host::WORKING, |w| {
        let report = w
            .runner(&[], &[&program(w, 32, GETPID, [0; 3], &[])])
            .json();
        if report["exit_code"] != 0 && kernel_runs_32_bits(w) {
            report.says("message", "32-bit");
        }
    });
}

#[test]
fn no_promise_is_broken_through_the_32_bit_interface() {
    on(Host::WORKING, |w| {
        if !kernel_runs_32_bits(w) {
            return;
        }
        for bits in [32, 64] {
            let key = w.chmod(w.write(ANSWERS, SECRET), 0o600);
            let chmod = program(
                w,
                bits,
                CHMOD,
                [DATA, 0o777, 0],
                format!("{key}\0").as_bytes(),
            );
            w.denied_and(&[], &chmod, || assert_eq!(mode(w, &key), 0o600));

            let mut other = Bystander::start(w);
            let kill = program(
                w,
                bits,
                KILL,
                [other.pid as u32, libc::SIGTERM as u32, 0],
                &[],
            );
            w.denied_and(&[], &kill, || assert!(other.is_unharmed()));

            let unshare = program(w, bits, UNSHARE, [libc::CLONE_NEWUSER as u32, 0, 0], &[]);
            assert_ne!(attempt(w, &[], &unshare)["exit_code"], 0);
            assert!(w.sh(&unshare).run().code == 0 || !w.host.has_mounts());

            let layers = &w.runner(&[], &["true"]).json()["isolation"]["network"];
            if !layers.as_array().unwrap().contains(&json!("namespace")) {
                let udp = [libc::AF_INET as u32, libc::SOCK_DGRAM as u32, 0];
                w.denied(&[], &program(w, bits, SOCKET, udp, &[]));
                w.denied(
                    &[],
                    &program(
                        w,
                        bits,
                        SOCKETCALL,
                        [1, DATA, 0],
                        udp.map(u32::to_le_bytes).as_flattened(),
                    ),
                );
            }
        }
    });
}
