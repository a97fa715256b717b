//! Statistics as bar charts.

use agent_core::text::{count, headline, thousands};
use agent_core::{Bar, Block, View};

use super::{Stats, Used};
use crate::summary::{minute, one_line};

const MOST_DAYS: usize = 31;
const MOST_TOOLS: usize = 15;
const LONGEST_LABEL: usize = 36;

impl Stats {
    /// Bar charts of tokens and cost by model and day, the cache, the workers and the tools, and a line on permissions.
    pub fn view(&self) -> View {
        let title = format!("Usage: {}", self.scope);
        let since = self.cleared_at.map(|at| format!(" since the statistics were cleared on {}", minute(at)));
        let since = since.unwrap_or_default();
        if self.sessions == 0 {
            return View::new(title, vec![Block::Text(format!("Nothing has been used{since}."))]);
        }
        let total = &self.total;
        let mut blocks = vec![Block::Text(format!(
            "{} · {} · {}{since}\n{} in · {} out{}",
            count(self.sessions, "session"),
            count(self.turns, "turn"),
            count(total.requests, "request"),
            count(total.input, "token"),
            thousands(total.output),
            cost(total),
        ))];
        let mut chart = |heading: String, bars: Vec<Bar>| {
            if bars.iter().any(|bar| bar.value > 0.0) {
                blocks.extend([Block::Heading(heading), Block::Bars(bars)]);
            }
        };

        let mut models: Vec<_> = self.models.iter().collect();
        models.sort_by_key(|(_, used)| std::cmp::Reverse(used.tokens()));
        chart("Tokens by model".into(), models.into_iter().map(tokens_bar).collect());
        let earlier = self.days.len().saturating_sub(MOST_DAYS);
        let days = self.days.iter().skip(earlier).map(tokens_bar).collect();
        chart(format!("Tokens by day{}", left_out(earlier, "earlier day")), days);

        let missed = total.input.saturating_sub(total.cached);
        chart(
            "Prompt cache".into(),
            vec![share("hits", total.cached, total.input), share("misses", missed, total.input)],
        );
        let (all, workers) = (total.tokens(), self.workers.tokens());
        let mut by_workers = share("workers", workers, all);
        by_workers.text += &cost(&self.workers);
        chart("Workers' share".into(), vec![share("main agent", all.saturating_sub(workers), all), by_workers]);

        let tools = self.tools.iter().take(MOST_TOOLS).map(|tool| {
            let text =
                format!("{} · {} · {} failed", thousands(tool.characters), count(tool.calls, "call"), tool.failures);
            Bar::new(label(&tool.tool), tool.characters as f64, text)
        });
        let smaller = left_out(self.tools.len().saturating_sub(MOST_TOOLS), "smaller tool");
        chart(format!("Tools by characters returned{smaller}"), tools.collect());

        let [asked, by_rule, denied] = [self.gate.asked, self.gate.by_rule, self.gate.denied].map(thousands);
        let judged = count(self.gate.decisions, "call");
        blocks.push(Block::Text(format!(
            "Permissions: of {judged}, {asked} asked, {by_rule} allowed by a rule, {denied} denied"
        )));
        View::new(title, blocks)
    }
}

fn tokens_bar((name, used): (&String, &Used)) -> Bar {
    Bar::new(label(name), used.tokens() as f64, format!("{}{}", thousands(used.tokens()), cost(used)))
}

fn share(name: &str, part: u64, whole: u64) -> Bar {
    Bar::new(name, part as f64, format!("{} · {:.0}%", thousands(part), part as f64 * 100.0 / whole.max(1) as f64))
}

fn label(name: &str) -> String {
    one_line(&headline(name, LONGEST_LABEL))
}

/// Nothing for a model with no price.
fn cost(used: &Used) -> String {
    match used.cost {
        dollars if dollars >= 0.1 => format!(" · ${dollars:.2}"),
        dollars if dollars > 0.0 => format!(" · ${dollars:.4}"),
        _ => String::new(),
    }
}

fn left_out(number: usize, noun: &str) -> String {
    if number == 0 { String::new() } else { format!(" (`cxagent stats --json` has {})", count(number as u64, noun)) }
}
