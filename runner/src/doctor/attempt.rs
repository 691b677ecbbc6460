pub fn run_if_asked(_a: &[std::ffi::OsString]) -> Option<u8> {
    None
}
