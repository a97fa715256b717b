//! The models to offer when the user names none.

use super::gguf::MemoryNeeds;
use super::machine::Machine;
use super::source::HubModel;

/// The least window with which a model is worth offering.
const USEFUL_WINDOW: u64 = 16_384;

pub(super) struct CatalogModel {
    pub(super) name: &'static str,
    repository: &'static str,
    /// Near enough for the question. The hub gives the exact size and the checksum.
    pub(super) bytes: u64,
    bytes_per_token: u64,
    /// Every weight is used for every token, which at this size is too slow on a processor.
    needs_graphics: bool,
    pub(super) merit: &'static str,
}

/// The best at coding first. All are Apache-2.0, trained to call tools, and keep a cache for only a quarter of their
/// layers, which makes a long window cheap.
pub(super) const MODELS: [CatalogModel; 5] = [
    CatalogModel {
        name: "qwen3.8-27b",
        repository: "unsloth/Qwen3.8-27B-GGUF",
        bytes: 16_564_259_744,
        bytes_per_token: 65_536,
        needs_graphics: true,
        merit: "the strongest here",
    },
    CatalogModel {
        name: "qwen3.6-35b-a3b",
        repository: "unsloth/Qwen3.6-35B-A3B-GGUF",
        bytes: 22_134_528_992,
        bytes_per_token: 20_480,
        needs_graphics: false,
        merit: "strong, and quick for its size",
    },
    CatalogModel {
        name: "qwen3.5-9b",
        repository: "unsloth/Qwen3.5-9B-GGUF",
        bytes: 5_680_522_464,
        bytes_per_token: 32_768,
        needs_graphics: false,
        merit: "for everyday changes",
    },
    CatalogModel {
        name: "qwen3.5-4b",
        repository: "unsloth/Qwen3.5-4B-GGUF",
        bytes: 2_740_937_888,
        bytes_per_token: 32_768,
        needs_graphics: false,
        merit: "for small changes",
    },
    CatalogModel {
        name: "qwen3.5-2b",
        repository: "unsloth/Qwen3.5-2B-GGUF",
        bytes: 1_280_835_840,
        bytes_per_token: 12_288,
        needs_graphics: false,
        merit: "for the simplest changes",
    },
];

impl CatalogModel {
    pub(super) fn on_hub(&self) -> HubModel {
        HubModel { repository: self.repository.into(), selector: Some("Q4_K_M".into()) }
    }

    pub(super) fn shape(&self) -> MemoryNeeds {
        MemoryNeeds { weights: self.bytes, bytes_per_token: self.bytes_per_token, trained_window: None }
    }

    pub(super) fn suits(&self, machine: &Machine) -> bool {
        let room = if self.needs_graphics { machine.graphics } else { machine.comfortable() };
        self.shape().memory_for(USEFUL_WINDOW) <= room
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_is_the_best_that_leaves_the_machine_usable() {
        for (total, free, graphics, best) in [
            (2, 2, 0, None),
            (4, 3, 0, Some("qwen3.5-2b")),
            (8, 6, 0, Some("qwen3.5-4b")),
            (16, 12, 0, Some("qwen3.5-9b")),
            (32, 28, 0, Some("qwen3.6-35b-a3b")),
            (32, 12, 0, Some("qwen3.5-9b")),
            (128, 120, 0, Some("qwen3.6-35b-a3b")),
            (16, 12, 16, Some("qwen3.6-35b-a3b")),
            (16, 12, 24, Some("qwen3.8-27b")),
        ] {
            let (total, free, graphics) = (total << 30, free << 30, graphics << 30);
            let machine = Machine { total, free, graphics, ..Machine::default() };
            assert_eq!(MODELS.iter().find(|model| model.suits(&machine)).map(|model| model.name), best, "{machine:?}");
        }
    }
}
