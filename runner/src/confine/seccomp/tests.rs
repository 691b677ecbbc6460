use proptest::prelude::*;

use super::*;

/// What the kernel would answer.
fn interpret(program: &[sock_filter], architecture: u32, number: u32, arguments: [u32; 6]) -> u32 {
    let (mut at, mut accumulator) = (0, 0);
    loop {
        let sock_filter { code, jt, jf, k } = program[at];
        let branch = |taken| usize::from(if taken { jt } else { jf });
        at += 1;
        match (u32::from(code), k) {
            (BPF_RET, _) => return k,
            (0x20, 0) => accumulator = number,
            (0x20, 4) => accumulator = architecture,
            (0x20, _) => accumulator = arguments[(k as usize - 16) / 8],
            (0x54, _) => accumulator &= k,
            (0x05, _) => at += k as usize,
            (0x15, _) => at += branch(accumulator == k),
            (0x35, _) => at += branch(accumulator >= k),
            _ => panic!("unknown instruction {code:#x}"),
        }
    }
}

fn evaluate(rule: &Rule, arguments: [u32; 6]) -> u32 {
    match rule {
        Allow => SECCOMP_RET_ALLOW,
        Ask => SECCOMP_RET_USER_NOTIF,
        Fail(errno) => SECCOMP_RET_ERRNO | *errno as u32,
        Rule::Match {
            argument,
            mask,
            cases,
            otherwise,
        } => {
            let case = cases
                .iter()
                .find(|(value, _)| arguments[*argument as usize] & mask == *value);
            evaluate(case.map_or(otherwise, |(_, rule)| rule), arguments)
        }
    }
}

fn policy(internet: bool, guards: [Guard; 8]) -> Syscalls {
    let [
        unix_streams,
        unix_datagrams,
        datagram_pairs,
        signals,
        tuning,
        metadata,
        truncation,
        ipc,
    ] = guards;
    Syscalls {
        internet,
        landlock_alone: !internet,
        unix_streams,
        unix_datagrams,
        datagram_pairs,
        signals,
        tuning,
        metadata,
        truncation,
        ipc,
        queues: ipc,
    }
}

proptest! {
    #![proptest_config(ProptestConfig { cases: 100, ..crate::seeded() })]

    #[test]
    fn the_program_does_what_the_rules_say(
        internet: bool,
        guards in prop::array::uniform8(prop::sample::select(vec![Guard::Open, Guard::Checked, Guard::Denied])),
        arguments in prop::array::uniform6(prop_oneof![0u32..20, any::<u32>(), Just(TIOCSTI as u32), Just(O_TRUNC as u32)]),
    ) {
        let rules = Rules::for_policy(&policy(internet, guards));
        let program = bpf::compile(&rules.tables());
        let missing = evaluate(&MISSING, arguments);
        for number in 0..600 {
            for table in rules.tables() {
                let expected = if number > abi::LAST_KNOWN { missing } else { evaluate(table.rules.get(&number).unwrap_or(&&Allow), arguments) };
                prop_assert_eq!(interpret(&program, table.architecture, number, arguments), expected, "call {}", number);
            }
            prop_assert_eq!(interpret(&program, abi::NATIVE, 0x4000_0000 | number, arguments), missing, "x32");
            prop_assert_eq!(interpret(&program, 0x4000_0028, number, arguments), missing, "32-bit Arm");
        }
    }
}

#[cfg(target_arch = "x86_64")]
#[test]
fn every_rule_has_a_32_bit_twin() {
    let rules = Rules::for_policy(&policy(false, [Guard::Checked; 8]));
    let has_twin = |call: &c_long| {
        *call >= abi::FIRST_COMMON || abi::FROM_I386.iter().any(|(_, native)| native == call)
    };
    // 32-bit x86 has semop only inside the ipc call.
    assert_eq!(
        rules
            .0
            .keys()
            .filter(|call| !has_twin(call))
            .collect::<Vec<_>>(),
        [&SYS_semop]
    );
}
