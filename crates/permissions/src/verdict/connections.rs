//! The verdict on a sandboxed command's connection to a host. No mode and no extension passes one.

use agent_core::HostConnection;

use super::{Doubt, Finding, Weight};
use crate::rule::{ALL_REGISTRIES, HostPattern, Subject, is_registry};
use crate::{Rule, Rules, address_privacy};

pub(crate) fn judge_connection(rules: &Rules, connection: &HostConnection) -> Finding {
    let HostConnection { host, port, private_address, .. } = connection;
    let address =
        private_address.map(|address| if address.is_ipv6() { format!("[{address}]") } else { address.to_string() });
    let has = |rule: &Rule, test: &dyn Fn(Option<&HostPattern>) -> bool| matches!(&rule.subject, Subject::Connect(pattern) if test(pattern.as_ref()));
    let covers = |rule: &Rule, host: &str| has(rule, &|pattern| pattern.is_none_or(|it| it.covers(host, *port)));
    let names = |rule: &Rule, host: &str| has(rule, &|pattern| pattern.is_some_and(|it| it.names(host, *port)));
    let restricts = |rule: &&Rule| address.iter().chain([host]).any(|it| covers(rule, it) || rule.covers_host(it));
    let what = format!("connecting to {connection}");
    if let Some(rule) = rules.deny.iter().find(restricts) {
        return Finding::denied_by(rule, &what);
    }
    if let Some(rule) = rules.ask.iter().find(restricts) {
        return Finding::Ask(Finding::asked_by(rule, &what));
    }
    // Whoever owns a name chooses where it leads. An "always" was about the name, and not about this machine's network.
    let allows = |rule: &&Rule| match &address {
        Some(address) => names(rule, address) || (names(rule, host) && !rule.is_kept),
        None => covers(rule, host),
    };
    if let Some(rule) = rules.allow.iter().find(allows) {
        return Finding::allowed_by(rule);
    }
    let mut always = vec![format!("connect({connection})")];
    let reason = match private_address.and_then(address_privacy) {
        Some(kind) if address.as_ref() == Some(host) => {
            format!("a sandboxed command is waiting to connect, and {host} is {kind}")
        }
        Some(kind) => format!("a sandboxed command is waiting to connect to {host}, whose address is {kind}"),
        None => {
            always.extend(is_registry(host, *port).then(|| format!("connect({ALL_REGISTRIES})")));
            format!("a sandboxed command is waiting to connect, and {host} is not in sandbox.hosts")
        }
    };
    Finding::Ask(Doubt::new(Weight::Firm, reason).settled_by(always))
}
