use nfd_yaml::Duration;

use crate::read;

#[test]
fn go_syntax() {
    for (text, nanos, printed) in [
        ("0", 0, "0s"),
        ("-0", 0, "0s"),
        ("+90s", 90_000_000_000, "1m30s"),
        ("1h", 3_600_000_000_000, "1h0m0s"),
        ("1.5h30m", 7_200_000_000_000, "2h0m0s"),
        ("-1.5ms", -1_500_000, "-1.5ms"),
        (".5us1.µs1μs", 2_500, "2.5µs"),
        ("1.9ns", 1, "1ns"),
        ("10.0000000019s", 10_000_000_001, "10.000000001s"),
        ("-9223372036854775808ns", i64::MIN, "-2562047h47m16.854775808s"),
    ] {
        let duration: Duration = text.parse().unwrap();
        assert_eq!((duration.as_nanos(), duration.to_string().as_str()), (nanos, printed));
    }
    for text in ["", "-", "60", "s", ".s", "1d", "1 s", "1S", "1h-1m", "1..2s", "1s2", "2562048h"] {
        assert!(text.parse::<Duration>().is_err(), "{text}");
    }
}

#[test]
fn a_bare_number_is_nanoseconds() {
    for (text, nanos) in [("60", 60), ("-1", -1), ("1e9", 1_000_000_000), ("1_000", 1000)] {
        assert_eq!(read(text), Ok(Duration::from_nanos(nanos)));
    }
    assert!(read::<Duration>("'60'").unwrap_err().contains("such as 90s"));
    assert_eq!(
        serde_json::from_str::<[Duration; 2]>(r#"[5, "5ns"]"#).unwrap(),
        [Duration::from_nanos(5); 2]
    );
}

#[test]
fn negative_is_never() {
    let negative = Duration::from_secs(-1);
    assert_eq!((negative.positive(), negative.to_std().as_nanos()), (None, 0));
    assert_eq!(Duration::ZERO.positive(), None);
}
