//! The facts about one model, and its row in the table.

use agent_core::{Price, Usage};

use crate::Kind;

/// Below this, staying under a price step would cost more in summaries than it saves.
const SMALLEST_AVOIDED_STEP: u64 = 100_000;
/// How much dearer a step must be to be avoided.
const STEEP: f64 = 1.5;

/// What a server or the catalog says about a model. Whatever is not known is `None` or empty.
#[derive(Clone, Debug, Default, PartialEq)]
#[non_exhaustive]
pub struct ModelCard {
    /// Its id at the service.
    pub id: String,
    /// The most tokens in a prompt.
    pub window: Option<u64>,
    /// The most tokens in a reply.
    pub max_output: Option<u64>,
    /// What its tokens cost in a short prompt.
    pub price: Option<Price>,
    /// Each size of prompt above which another price holds, smallest first.
    pub price_tiers: Vec<(u64, Price)>,
    /// Its effort levels; an empty list if it has none.
    pub levels: Option<Vec<String>>,
    /// Whether it takes images.
    pub images: Option<bool>,
    /// Whether it calls tools.
    pub tools: Option<bool>,
    /// The API that suits it, at a service that has two.
    pub api: Option<Kind>,
    /// It was trained to edit files with `apply_patch`.
    pub edits_by_patch: bool,
    pub(crate) has_open_weights: bool,
}

impl ModelCard {
    pub(crate) fn new(id: &str) -> Self {
        Self { id: id.into(), ..Self::default() }
    }

    /// These facts, with the gaps filled from `other`.
    pub(crate) fn or(self, other: Option<Self>) -> Self {
        let Some(other) = other else { return self };
        // Tiers belong to the price that they raise.
        let same_price = self.price.is_none_or(|own| other.price.is_some_and(|it| (it.input - own.input).abs() < 1e-6));
        Self {
            id: self.id,
            window: self.window.or(other.window),
            max_output: self.max_output.or(other.max_output),
            price: self.price.or(other.price),
            price_tiers: if same_price { other.price_tiers } else { self.price_tiers },
            levels: self.levels.or(other.levels),
            images: self.images.or(other.images),
            tools: self.tools.or(other.tools),
            api: self.api.or(other.api),
            edits_by_patch: self.edits_by_patch || other.edits_by_patch,
            has_open_weights: self.has_open_weights || other.has_open_weights,
        }
    }

    /// What one request costs, at the tier that its prompt falls in.
    pub(crate) fn cost(&self, usage: Usage) -> Option<f64> {
        let tier = self.price_tiers.iter().rev().find(|(size, _)| usage.input > *size).map(|(_, price)| *price);
        Some(tier.or(self.price)?.of(usage))
    }

    /// The first size of prompt above which the price rises steeply.
    pub(crate) fn price_step(&self) -> Option<u64> {
        let before = self.price.into_iter().chain(self.price_tiers.iter().map(|(_, price)| *price));
        let mut steps = before.zip(&self.price_tiers);
        let steep = steps.find(|(before, (size, after))| {
            *size >= SMALLEST_AVOIDED_STEP && after.input > 0.0 && after.input >= before.input * STEEP
        });
        steep.map(|(_, (size, _))| *size)
    }

    fn flags(&self) -> [(char, bool); 5] {
        [
            ('i', self.images == Some(true)),
            ('t', self.tools == Some(true)),
            ('c', self.api == Some(Kind::OpenAiCompatible)),
            ('p', self.edits_by_patch),
            ('o', self.has_open_weights),
        ]
    }

    /// Tab-separated: service, id, window, output cap, prices, levels, flags.
    pub(super) fn to_row(&self, service: &str) -> String {
        let number = |count: Option<u64>| count.map(|count| count.to_string()).unwrap_or_default();
        let price = |price: &Price| {
            let all = [Some(price.input), Some(price.output), price.cached, price.cache_write];
            all.map(|it| it.map(|it| it.to_string()).unwrap_or_default()).join("/").trim_end_matches('/').to_owned()
        };
        let tiers = self.price_tiers.iter().map(|(size, tier)| format!("{size}:{}", price(tier)));
        let prices: Vec<_> = self.price.iter().map(price).chain(tiers).collect();
        let levels = self.levels.as_ref().map_or("?".into(), |levels| levels.join(","));
        let flags: String = self.flags().into_iter().filter_map(|(flag, is_set)| is_set.then_some(flag)).collect();
        let (window, max_output) = (number(self.window), number(self.max_output));
        [service, &self.id, &window, &max_output, &prices.join(" "), &levels, &flags].join("\t")
    }

    pub(super) fn from_row(row: &str) -> Option<Self> {
        let [_, id, window, max_output, prices, levels, flags] = row.split('\t').collect::<Vec<_>>()[..] else {
            return None;
        };
        let count = |text: &str| text.parse().ok().filter(|count| *count > 0);
        let read_price = |text: &str| {
            let mut numbers = text.split('/').map(|number| number.parse().ok());
            price(std::array::from_fn(|_| numbers.next().flatten()))
        };
        let read_tier = |text: &str| text.split_once(':').and_then(|(size, it)| count(size).zip(read_price(it)));
        let mut prices = prices.split(' ');
        Some(Self {
            id: id.into(),
            window: count(window),
            max_output: count(max_output),
            price: prices.next().and_then(read_price),
            price_tiers: prices.filter_map(read_tier).collect(),
            levels: (levels != "?").then(|| levels.split_terminator(',').map(String::from).collect()),
            images: Some(flags.contains('i')),
            tools: Some(flags.contains('t')),
            api: flags.contains('c').then_some(Kind::OpenAiCompatible),
            edits_by_patch: flags.contains('p'),
            has_open_weights: flags.contains('o'),
        })
    }
}

/// From the prices of input, output, cache reads and cache writes. Routers give -1 for one that varies.
pub(crate) fn price(numbers: [Option<f64>; 4]) -> Option<Price> {
    let [input, output, cached, cache_write] = numbers.map(|it| it.filter(|it| it.is_finite() && *it >= 0.0));
    let mut price = Price::default();
    (price.input, price.output) = (input?, output?);
    // A write that "costs nothing" costs nothing extra.
    (price.cached, price.cache_write) = (cached, cache_write.filter(|it| *it > 0.0));
    Some(price)
}
