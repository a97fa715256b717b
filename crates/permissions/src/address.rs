//! What kind of place an IP address is.

use std::net::{IpAddr, Ipv4Addr};

const LOOPBACK: &str = "on this machine";
const PRIVATE: &str = "in a private network";
const LINK_LOCAL: &str = "a link-local address, where cloud machines keep their credentials";
const RESERVED: &str = "a reserved address";

/// What the address is, in words that can follow "is", unless it is on the public internet.
pub fn address_privacy(address: IpAddr) -> Option<&'static str> {
    let v6 = match address.to_canonical() {
        IpAddr::V4(v4) => return privacy_v4(v4),
        IpAddr::V6(v6) => v6,
    };
    let inside = |high: u16, low: u16| privacy_v4(Ipv4Addr::from(u32::from(high) << 16 | u32::from(low)));
    match v6.segments() {
        [0, 0, 0, 0, 0, 0, 0, 0 | 1] => Some(LOOPBACK),
        // NAT64 and 6to4 carry an IPv4 address.
        [0x64, 0xff9b, 0, 0, 0, 0, high, low] | [0x2002, high, low, ..] => inside(high, low),
        [0xfe80..=0xfebf, ..] => Some(LINK_LOCAL),
        [0xfc00..=0xfdff | 0xfec0..=0xfeff, ..] => Some(PRIVATE),
        [0x2001, 0 | 0xdb8, ..] => Some(RESERVED),
        [0x2000..=0x3fff, ..] => None,
        _ => Some(RESERVED),
    }
}

fn privacy_v4(address: Ipv4Addr) -> Option<&'static str> {
    match address.octets() {
        [0 | 127, ..] => Some(LOOPBACK),
        [169, 254, ..] => Some(LINK_LOCAL),
        [10, ..] | [172, 16..=31, ..] | [192, 168, ..] | [100, 64..=127, ..] => Some(PRIVATE),
        // Azure's platform address is in public space, and leads to the host.
        [168, 63, 129, 16] => Some(PRIVATE),
        [192, 0, 0, _] | [198, 18..=19, ..] | [224..=255, ..] => Some(RESERVED),
        _ => address.is_documentation().then_some(RESERVED),
    }
}
