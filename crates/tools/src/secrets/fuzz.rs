//! Seeded variants of output that holds a secret, and of requests that use one.

use agent_core::mask::Mask;
use cxagent_testkit::fuzz::Fuzz;
use serde_json::json;

use super::request::fill;

#[test]
fn output_is_masked_alike_in_any_pieces() {
    const VALUE: &str = "p@ss é/\\9";
    let mut mask = Mask::default();
    mask.add(VALUE, "█");
    Fuzz::new(["a p@ss é/\\9 b p%40ss+%C3%A9%2F%5C9 cEBzcyDDqS9cOQ== 70:40:73:73:20:c3:a9:2f:5c:39"])
        .tokens(&[VALUE, "p@", "\x1b[01;31m", "\x1b[", "\\", "\r\n", "&#x40;"])
        .rounds(500)
        .bytes_with(|output, rng| {
            let whole = mask.apply(output, true).0;
            assert!(!String::from_utf8_lossy(&whole).contains(VALUE));
            let (mut held, mut masked) = (Vec::new(), Vec::new());
            for piece in output.chunks(rng.usize(1..20)) {
                held.extend_from_slice(piece);
                let (passed, taken) = mask.apply(&held, false);
                held.drain(..taken);
                masked.extend(passed);
            }
            masked.extend(mask.apply(&held, true).0);
            assert_eq!(masked, whole);
        });
}

#[test]
fn a_secret_never_reaches_a_name_server() {
    let secrets = [("SECRET_A".into(), "hunter".into())];
    let mut sites = 0;
    Fuzz::new(["http://me:$SECRET_A@host/?a=${SECRET_A}#b", "host/{{SECRET_A}}"])
        .tokens(&["$SECRET_A", "://", "http:", "@", "/", "\\", "#", "?", "."])
        .text(|url| {
            let filled = fill(json!({"url": url}), &secrets).unwrap_or_default();
            let site = filled["url"].as_str().and_then(crate::web::site_of);
            sites += usize::from(site.is_some());
            assert!(site.is_none_or(|site| !site.contains("hunter")));
        });
    assert!(sites >= 100, "only {sites} texts were addresses");
}
