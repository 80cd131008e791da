//! Durations and sizes as people write them. An error is the end of a sentence about the value.

use std::time::Duration;

/// Far enough for any setting, and near enough to add to any clock.
const LONGEST: Duration = Duration::from_secs(100 * 366 * 24 * 3600);

pub fn duration(text: &str) -> Result<Duration, &'static str> {
    let text = without_spaces(text);
    if text.ends_with('M') {
        return Err("ends in M, which could be minutes or months. Write \"min\" or \"months\"");
    }
    match humantime::parse_duration(&text.to_lowercase()) {
        Ok(duration) if duration <= LONGEST => Ok(duration),
        Ok(_) => Err("is longer than 100 years. Write a shorter time"),
        Err(_) => Err("must be a time with its unit, such as \"500ms\", \"2s\", \"5m\" or \"30d\""),
    }
}

pub fn size(text: &str) -> Result<u64, &'static str> {
    let size = without_spaces(text).parse::<bytesize::ByteSize>();
    size.map(|size| size.0).map_err(|_| "must be a size, such as \"64 KiB\", \"8 MiB\" or \"1 GB\"")
}

fn without_spaces(text: &str) -> String {
    text.split_whitespace().collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_duration_agree() {
        for text in ["2s", "2 s", "2000ms", " 2\u{a0}S ", "2 seconds", "2.0s", "1s 1000ms"] {
            assert_eq!(duration(text), Ok(Duration::from_secs(2)), "{text}");
        }
        assert_eq!(duration("0.25s"), Ok(Duration::from_millis(250)));
    }

    #[test]
    fn doubtful_durations_are_refused() {
        for text in ["2", "", "2M", "-2s", "1,5s", "soon", "999999999999y", "200y"] {
            assert!(duration(text).is_err(), "{text}");
        }
    }

    #[test]
    fn sizes_know_binary_from_decimal() {
        let sizes = ["64 MiB", "64mib", "1.5 KiB", "1 GB", "4096"].map(|text| size(text).unwrap());
        assert_eq!(sizes, [64 << 20, 64 << 20, 1536, 1_000_000_000, 4096]);
        assert!(size("1,5 GB").is_err() && size("-1").is_err());
    }
}
