#![no_main]

use firstlight::unstable::measure::Api;

libfuzzer_sys::fuzz_target!(|body: &[u8]| firstlight_fuzz::check_reader(Api::Responses, body));
