//! A state's arguments as the words of an iptables rule.

use std::fmt;

use crate::modules::is_blank;
use crate::refuse;
use crate::system::Result;
use crate::value::{Map, Value};

/// Options that belong to a target, and so have to follow `--jump`.
const TARGET_OPTIONS: &str = "add-set addr and-mark and-mask and-tos checksum-fill \
    clamp-mss-to-pmtu clustermac ctevents ctmask del-set delude dst-pfx ecn-tcp-remove exist \
    expevents gateway hash-init hashmode helper honeypot label local-node map-set mask mss new \
    nfmask nodst notrack on-ip on-port or-mark or-mask or-tos persistent prefix random \
    random-fully reject-with reset restore restore-mark reuse sack-perm save-mark selctx shift \
    src-pfx static strip-options tarpit timeout timestamp tname to total-nodes tproxy-mark ttl \
    ttl-dec ttl-inc ttl-set type wscale xor-mark xor-tos zone zone-orig zone-reply hl-dec hl-inc hl-set";

/// Each of these begins a family of such options.
const TARGET_PREFIXES: [&str; 9] = [
    "hmark-", "led-", "log-", "nflog-", "queue-", "rateest-", "set-", "to-", "ulog-",
];

/// Options whose value is prose: one word to iptables, and never negated.
const PROSE: [&str; 4] = [
    "--comment",
    "--log-prefix",
    "--nflog-prefix",
    "--ulog-prefix",
];

/// Options that narrow a rule. Without its value, one would be dropped or take the next word.
const SELECTORS: &str = "if of in-interface out-interface i o proto protocol p source src s \
    destination dst d dport sport dports sports connstate match-set";

#[derive(Default)]
pub struct Rule {
    pub words: Vec<String>,
}

fn is_target_option(key: &str) -> bool {
    TARGET_OPTIONS.split(' ').any(|known| known == key)
        || TARGET_PREFIXES.iter().any(|prefix| key.starts_with(prefix))
}

/// Splits off a leading `!` or `not `.
fn negation(text: &str) -> (bool, &str) {
    let rest = text.strip_prefix('!').or(text.strip_prefix("not "));
    (rest.is_some(), rest.unwrap_or(text).trim_start())
}

impl Rule {
    pub fn build(mut arguments: Map) -> Result<Self> {
        for key in SELECTORS.split(' ') {
            if arguments
                .get(key)
                .is_some_and(|value| value.as_items().iter().all(is_blank))
            {
                refuse!("`{key}` is empty: give it a value, or leave it out to match everything");
            }
        }
        let mut rule = Self::default();
        let is_ipsec = arguments.get_str("match") == Some("policy");
        let mut take = |key: &str| arguments.remove(key);
        rule.add("-i", take("if"))?;
        rule.add("-o", take("of"))?;
        let proto = if is_ipsec { None } else { take("proto") };
        rule.add("-p", proto.or(take("protocol")))?;
        for modules in take("match").unwrap_or_default().as_items() {
            modules
                .to_string()
                .split(',')
                .try_for_each(|module| rule.load(module.trim()))?;
        }
        rule.add("--name", take("name_"))?;
        for set in take("match-set").unwrap_or_default().as_items() {
            rule.words.extend(["-m".into(), "set".into()]);
            rule.add("--match-set", Some(set.clone()))?;
        }
        for (key, flag, module) in [
            ("connstate", "--state", Some("state")),
            ("dport", "--dport", None),
            ("sport", "--sport", None),
            ("dports", "--dports", Some("multiport")),
            ("sports", "--sports", Some("multiport")),
            ("comment", "--comment", Some("comment")),
        ] {
            if let Some(value) = take(key) {
                module.map_or(Ok(()), |module| rule.load(module))?;
                rule.add(flag, Some(value))?;
            }
        }
        if let Some(set) = arguments.get("set").filter(|set| set.is_truthy()).cloned() {
            arguments.remove("set");
            rule.add("--match-set", Some(set))?;
        }

        let jump = ["target", "jump", "j"].map(|key| arguments.remove(key));
        let (later, earlier): (Vec<_>, Vec<_>) = arguments
            .into_iter()
            .partition(|(key, _)| is_target_option(&key.to_string()));
        let jump = jump
            .into_iter()
            .flatten()
            .next()
            .map(|target| ("jump".into(), target));
        for (key, value) in earlier.into_iter().chain(jump).chain(later) {
            let key = key.to_string();
            rule.add(
                &format!("{}{key}", if key.len() == 1 { "-" } else { "--" }),
                Some(value),
            )?;
        }
        Ok(rule)
    }

    fn load(&mut self, module: &str) -> Result<()> {
        match self.words.windows(2).any(|pair| pair == ["-m", module]) {
            true => Ok(()),
            false => self.add("-m", Some(module.into())),
        }
    }

    fn add(&mut self, flag: &str, value: Option<Value>) -> Result<()> {
        let Some(value) = value else { return Ok(()) };
        let items: Vec<_> = value.as_items().iter().map(Value::to_string).collect();
        if PROSE.contains(&flag) {
            self.words.extend([flag.into(), items.join(",")]);
            return Ok(());
        }
        let (negations, items): (Vec<_>, Vec<_>) = items.iter().map(|item| negation(item)).unzip();
        // Some options take several words, as in `--tcp-flags SYN,RST SYN`.
        let Some(words) = shlex::split(&items.join(",")) else {
            refuse!("the value of {flag} has a quote that is not closed");
        };
        self.words
            .extend(negations.contains(&true).then(|| "!".into()));
        self.words.push(flag.into());
        self.words.extend(words);
        Ok(())
    }
}

impl fmt::Display for Rule {
    fn fmt(&self, out: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut previous = "";
        for word in &self.words {
            let space = if previous.is_empty() { "" } else { " " };
            let quote = if previous == "--comment" || word.contains(' ') {
                "\""
            } else {
                ""
            };
            write!(out, "{space}{quote}{word}{quote}")?;
            previous = word;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::map;

    #[test]
    fn puts_each_option_after_what_it_needs() {
        let rule = Rule::build(map! {
            "log-prefix" => "not \"ours\" ",
            "jump" => "LOG",
            "tcp-flags" => "SYN,RST SYN",
            "dports" => vec!["!80", "443"],
            "connstate" => "NEW",
            "match" => "state",
            "proto" => "tcp",
        });
        let expected = "-p|tcp|-m|state|--state|NEW|-m|multiport|!|--dports|80,443|--tcp-flags|\
                        SYN,RST|SYN|--jump|LOG|--log-prefix|not \"ours\" ";
        assert_eq!(rule.unwrap().words.join("|"), expected);
    }
}
