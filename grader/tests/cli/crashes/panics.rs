fn get(index: usize) -> u8 {
    vec![1, 2][index]
}

#[allow(unconditional_recursion)]
fn dive(depth: u64) -> u64 {
    dive(depth + 1) + 1
}

fn main() {
    match std::env::args().count() {
        1 => _ = get(5),
        _ => _ = dive(0),
    }
}
