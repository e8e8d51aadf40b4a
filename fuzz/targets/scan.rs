#![no_main]

libfuzzer_sys::fuzz_target!(|data: &[u8]| oaf_fuzz::scan(data));
