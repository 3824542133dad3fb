//! `StatsD` over UDP, with labels as parts of a metric's name or as Datadog's tags.

use std::collections::BTreeMap;
use std::io;
use std::net::{Ipv4Addr, Ipv6Addr, SocketAddr};
use std::time::{Duration, Instant};

use observe_config::export::Statsd;
use tokio::net::{UdpSocket, lookup_host};
use xxhash_rust::xxh3::xxh3_64;

use super::measure::{Instrument, Label, Labels, Measure};
use super::queue::{Parcel, Queue};
use super::thread::Mode;

/// What is left of Ethernet's 1,500 bytes after the largest IP and UDP headers.
const MAX_PACKET_BYTES: usize = 1432;
const MAX_WORD_BYTES: usize = 64;
const FLUSH_INTERVAL: Duration = Duration::from_millis(500);
/// UDP has no flow control, and a burst would overrun the server's socket.
const PACE: Duration = Duration::from_millis(1);
/// Some servers cut a counter to a whole number, so cost goes in millionths of a dollar.
const NANO_CREDITS_PER_MICRO_USD: u64 = 100_000;

/// Turns measures into lines. Counters are summed between flushes.
pub struct Encoder {
    /// When the counters are next to be sent.
    pub due: Instant,
    prefix: String,
    /// The tags that the user configured, each as `key:value`; `None` for a server that takes no tags.
    tags: Option<Vec<String>>,
    counters: BTreeMap<(Instrument, Labels), u64>,
}

impl Encoder {
    pub fn new(plan: &Statsd) -> Self {
        let tag =
            |(key, value): (&String, &String)| format!("{}:{}", safe_name(key, "."), safe_name(value, "./"));
        let prefix = plan.prefix.trim_matches('.');
        Self {
            due: Instant::now() + FLUSH_INTERVAL,
            prefix: if prefix.is_empty() { String::new() } else { safe_name(prefix, ".") + "." },
            tags: plan.tags.as_ref().map(|tags| tags.iter().map(tag).collect()),
            counters: BTreeMap::new(),
        }
    }

    pub fn add(&mut self, Measure { instrument, labels, value }: &Measure, queue: &Queue) {
        // The provider is left out: it is not always known, and a metric's name must always have the same parts.
        let labels: Labels = labels.iter().filter(|(label, _)| *label != Label::Provider).cloned().collect();
        if instrument.is_time() {
            queue.push(self.line(*instrument, &labels, *value));
        } else {
            let sum = self.counters.entry((*instrument, labels)).or_default();
            *sum = sum.saturating_add(*value);
        }
    }

    pub fn flush(&mut self, queue: &Queue) {
        self.due = Instant::now() + FLUSH_INTERVAL;
        for (key, sum) in std::mem::take(&mut self.counters) {
            let unit = if key.0 == Instrument::Cost { NANO_CREDITS_PER_MICRO_USD } else { 1 };
            if sum >= unit {
                queue.push(self.line(key.0, &key.1, sum / unit));
            }
            // The remainder is carried to the next flush, so that rounding errors never add up.
            if sum % unit > 0 {
                self.counters.insert(key, sum % unit);
            }
        }
    }

    fn line(&self, instrument: Instrument, labels: &Labels, value: u64) -> Parcel {
        let mut labels: Vec<_> = labels.iter().map(|(label, value)| (*label, value.as_str())).collect();
        // A success gets an outcome too, so that a timer's names all have as many parts and one wildcard finds them.
        if instrument.is_time() && labels.last().is_none_or(|(label, _)| *label != Label::Error) {
            labels.push((Label::Error, "ok"));
        }
        let name = format!("{}{}", self.prefix, name(instrument));
        let kind = if instrument.is_time() { "ms" } else { "c" };
        Parcel::item(if let Some(own) = &self.tags {
            let tags =
                labels.iter().map(|(label, value)| format!("{}:{}", key(*label), safe_name(value, "./")));
            let tags: Vec<_> = tags.chain(own.iter().cloned()).collect();
            format!("{name}:{value}|{kind}|#{}", tags.join(","))
        } else {
            let parts: Vec<_> = labels.iter().map(|(_, value)| safe_name(value, "")).collect();
            format!("{name}.{}:{value}|{kind}", parts.join("."))
        })
    }
}

fn name(instrument: Instrument) -> &'static str {
    match instrument {
        Instrument::Calls => "calls",
        Instrument::InputTokens => "tokens.input",
        Instrument::OutputTokens => "tokens.output",
        Instrument::CacheReadTokens => "tokens.cache_read",
        Instrument::CacheWriteTokens => "tokens.cache_write",
        Instrument::ReasoningTokens => "tokens.reasoning",
        Instrument::Cost => "cost_microusd",
        Instrument::Diagnostics => "diagnostics",
        Instrument::CallTime => "call.duration",
        Instrument::ToolTime => "tool.duration",
        Instrument::WaitTime => "wait.duration",
        Instrument::AgentTime => "agent.duration",
        Instrument::BatchTime => "batch.duration",
    }
}

fn key(label: Label) -> &'static str {
    match label {
        Label::Agent => "agent",
        Label::Model => "model",
        Label::Provider => "provider",
        Label::Tool => "tool",
        Label::Cause => "cause",
        Label::CostSource => "cost_source",
        Label::Error => "outcome",
    }
}

/// Replaces the characters that `StatsD` reserves. An empty, long or non-ASCII name gets a hash to keep it distinct.
fn safe_name(text: &str, also_allowed: &str) -> String {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || c == '-' || also_allowed.contains(c);
    let safe: String = text.chars().map(|c| if is_allowed(c) { c } else { '_' }).collect();
    if text.is_ascii() && (1..=MAX_WORD_BYTES).contains(&safe.len()) {
        return safe;
    }
    format!("{}_{:08x}", &safe[..safe.len().min(MAX_WORD_BYTES - 9)], xxh3_64(text.as_bytes()) as u32)
}

pub async fn send(address: &str, queue: &Queue, mode: Mode) {
    let mut socket = None;
    loop {
        let parcels = queue.take().await;
        let mut sent = 0;
        match send_lines(address, &mut socket, &parcels, &mut sent).await {
            Ok(()) => queue.settle(None),
            Err(error) => {
                let why = format!("{address} can't be reached: {error}");
                queue.settle(Some(((parcels.len() - sent) as u64, &why)));
                if mode == Mode::Command {
                    return queue.close(&why);
                }
                // The server may have moved, so its name is looked up again.
                socket = None;
            }
        }
    }
}

async fn send_lines(
    address: &str,
    socket: &mut Option<UdpSocket>,
    lines: &[Parcel],
    sent: &mut usize,
) -> io::Result<()> {
    let socket = match socket {
        Some(socket) => socket,
        None => socket.insert(connect(address).await?),
    };
    while *sent < lines.len() {
        let (packet, count) = packet(&lines[*sent..]);
        socket.send(&packet).await?;
        tokio::time::sleep(PACE).await;
        // If nothing listens on the port, the host's ICMP reply shows up here, unless a firewall drops it.
        socket.take_error()?.map_or(Ok(()), Err)?;
        *sent += count;
    }
    Ok(())
}

/// Joins as many of the first lines as fit in one packet. Also returns how many that is.
fn packet(lines: &[Parcel]) -> (Vec<u8>, usize) {
    let (mut packet, mut count) = (lines[0].bytes.clone(), 1);
    while let Some(line) = lines.get(count).filter(|line| packet.len() + line.bytes.len() < MAX_PACKET_BYTES)
    {
        packet.push(b'\n');
        packet.extend(&line.bytes);
        count += 1;
    }
    (packet, count)
}

async fn connect(address: &str) -> io::Result<UdpSocket> {
    // UDP can't try one address after another, and servers on `localhost` mostly listen on IPv4 alone.
    let server =
        lookup_host(address).await?.min_by_key(SocketAddr::is_ipv6).ok_or(io::ErrorKind::NotFound)?;
    let any = if server.is_ipv4() { Ipv4Addr::UNSPECIFIED.into() } else { Ipv6Addr::UNSPECIFIED.into() };
    let socket = UdpSocket::bind(SocketAddr::new(any, 0)).await?;
    socket.connect(server).await?;
    Ok(socket)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_that_lose_their_letters_stay_apart() {
        assert_eq!(safe_name("a.b:1|c\n#d,e@f", ""), "a_b_1_c__d_e_f");
        assert_ne!(safe_name("日本", ""), safe_name("中国", ""));
        let long = |end| safe_name(&format!("{}{end}", "x".repeat(200)), "");
        assert!(long('a') != long('b') && long('a').len() == MAX_WORD_BYTES);
    }
}
