//! What a model's name means: a file, or which files of which repository on the hub.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use agent_core::text::nearest;

use super::catalog::MODELS;

/// Without a wish, the usual trade between size and quality.
const PREFERRED: [&str; 8] = ["Q4_K_M", "Q4_K_XL", "Q4_K_S", "MXFP4", "Q4_0", "Q5_K_M", "Q6_K", "Q8_0"];
/// Files that go beside a model and are not one.
const COMPANIONS: [&str; 3] = ["mmproj", "imatrix", "mtp-"];
const HUB_PREFIXES: [&str; 4] = ["https://huggingface.co/", "https://hf.co/", "huggingface.co/", "hf.co/"];

#[derive(Clone, Debug, PartialEq)]
pub(super) enum Source {
    /// The best of the catalog for this machine.
    Default,
    File(PathBuf),
    Hub(HubModel),
}

#[derive(Clone, Debug, PartialEq)]
pub(super) struct HubModel {
    pub(super) repository: String,
    /// A quantization such as `Q8_0`, or a file's name.
    pub(super) selector: Option<String>,
}

impl Source {
    pub(super) fn parse(name: &str) -> Result<Self, String> {
        if name.is_empty() {
            return Ok(Self::Default);
        }
        if let Some(listed) = MODELS.iter().find(|listed| listed.name.eq_ignore_ascii_case(name)) {
            return Ok(Self::Hub(listed.on_hub()));
        }
        let address = HUB_PREFIXES.iter().find_map(|prefix| name.strip_prefix(prefix));
        let looks_like_path = name.starts_with(['/', '.', '~']) || (is_gguf(name) && !name.contains(':'));
        if address.is_none() && (looks_like_path || Path::new(name).is_file()) {
            let in_home = name.strip_prefix("~/").and_then(|rest| Some(std::env::home_dir()?.join(rest)));
            return Ok(Self::File(in_home.or(std::path::absolute(name).ok()).unwrap_or(name.into())));
        }
        let hub_name =
            address.map_or(name, |address| address.split('?').next().unwrap_or_default().trim_end_matches('/'));
        let split = [":", "/blob/main/", "/resolve/main/"].iter().find_map(|mark| hub_name.split_once(mark));
        let (repository, selector) = split.unwrap_or((hub_name.trim_end_matches("/tree/main"), ""));
        let is_word = |word: &str| {
            word.starts_with(|c: char| c.is_ascii_alphanumeric() || c == '_')
                && word.chars().all(|c| c.is_ascii_alphanumeric() || "-_.".contains(c))
        };
        if repository.split_once('/').is_some_and(|(owner, name)| is_word(owner) && is_word(name)) {
            let selector = Some(selector.to_owned()).filter(|selector| !selector.is_empty());
            return Ok(Self::Hub(HubModel { repository: repository.into(), selector }));
        }
        let names = MODELS.map(|listed| listed.name);
        let hint = nearest(name, names).map(|near| format!(" Did you mean {near}?")).unwrap_or_default();
        Err(format!(
            "That names no local model.{hint} Give a GGUF file, OWNER/REPOSITORY or OWNER/REPOSITORY:QUANT on the \
             Hugging Face hub, or one of {}.",
            names.join(", ")
        ))
    }

    /// What to call the model until its file is known.
    pub(super) fn label(&self) -> String {
        match self {
            Self::Default => "model".into(),
            Self::File(path) => label_of(path),
            Self::Hub(model) => {
                model.repository.rsplit('/').next().unwrap_or_default().trim_end_matches("-GGUF").into()
            }
        }
    }
}

impl HubModel {
    /// The parts of the wanted model among the `files` of its repository, in order.
    pub(super) fn select(&self, files: &[String]) -> Result<Vec<String>, String> {
        let ggufs = ggufs_among(files);
        let named = ggufs.clone().find(|file| self.selector.as_deref() == Some(file));
        let is_companion = |file: &str| {
            let name = file.rsplit('/').next().unwrap_or_default().to_lowercase();
            COMPANIONS.iter().any(|mark| name.starts_with(mark) || name.ends_with(&format!("{mark}.gguf")))
                || name.contains("-mmproj")
        };
        let mut models: Vec<_> = ggufs.filter(|file| !is_companion(file)).collect();
        models.sort_by_key(|file| (file.len(), *file));
        models.dedup_by_key(|file| stem_of(file));
        let with = |quant: &str| models.iter().copied().find(|file| has_quant(stem_of(file), quant));
        let found = match &self.selector {
            Some(selector) => named.or_else(|| with(selector)),
            None => PREFERRED.into_iter().find_map(with).or(models.first().copied().filter(|_| models.len() == 1)),
        };
        let repository = &self.repository;
        let Some(found) = found else {
            let all = models.iter().take(40).copied().collect::<Vec<_>>().join(", ");
            return Err(match &self.selector {
                _ if models.is_empty() => format!(
                    "{repository} has no GGUF model, which is the format that llama.cpp runs. Look on the hub for a \
                     repository of the same model whose name ends in -GGUF."
                ),
                Some(selector) => format!("{repository} has no {selector}. It has: {all}."),
                None => format!("{repository} has several models. Name one as {repository}:FILE. It has: {all}."),
            });
        };
        let parts = parts_of(found);
        let files: HashSet<_> = files.iter().collect();
        match parts.iter().find(|part| !files.contains(part)) {
            Some(missing) => Err(format!("{repository} lacks {missing}, a part of that model. Choose another.")),
            None => Ok(parts),
        }
    }
}

/// The image projector among a repository's `files`, which a model needs to see images.
pub(super) fn projector_among(files: &[String]) -> Option<&str> {
    /// Every backend runs F16, and a projector loses much when it is quantized.
    const PRECISIONS: [&str; 4] = ["F16", "BF16", "Q8_0", "F32"];
    let is_projector = |file: &&str| file.rsplit('/').next().unwrap_or_default().to_lowercase().contains("mmproj");
    let rank = |file: &str| PRECISIONS.iter().position(|precision| has_quant(stem_of(file), precision));
    ggufs_among(files).filter(is_projector).min_by_key(|file| (rank(file).unwrap_or(PRECISIONS.len()), *file))
}

fn ggufs_among(files: &[String]) -> impl Iterator<Item = &str> + Clone {
    let stays_inside = |file: &&str| file.split('/').all(|step| !["", ".", ".."].contains(&step));
    files.iter().map(String::as_str).filter(|file| is_gguf(file)).filter(stays_inside)
}

fn is_gguf(name: &str) -> bool {
    Path::new(name).extension().is_some_and(|extension| extension.eq_ignore_ascii_case("gguf"))
}

fn has_quant(stem: &str, quant: &str) -> bool {
    let words = |text: &str| format!("-{}-", text.to_lowercase().replace(['.', '/'], "-"));
    words(stem).contains(&words(quant)) || words(stem).ends_with(&format!("_{}", &words(quant)[1..]))
}

/// The stem and the count of `stem-00002-of-00003.gguf`.
fn split(file: &str) -> Option<(&str, u16)> {
    let (rest, count) = file.strip_suffix(".gguf")?.rsplit_once("-of-")?;
    let (stem, index) = rest.rsplit_once('-')?;
    let number = |digits: &str| digits.parse::<u16>().ok().filter(|number| digits.len() == 5 && *number > 0);
    number(index).and(Some(stem)).zip(number(count))
}

fn stem_of(file: &str) -> &str {
    match split(file) {
        Some((stem, _)) => stem,
        None if is_gguf(file) => file.rsplit_once('.').map_or(file, |(stem, _)| stem),
        None => file,
    }
}

/// Every file of the model that `file` is, or is a part of.
pub(super) fn parts_of(file: &str) -> Vec<String> {
    let Some((stem, count)) = split(file) else { return vec![file.into()] };
    (1..=count).map(|index| format!("{stem}-{index:05}-of-{count:05}.gguf")).collect()
}

/// The model's name, from one of its files.
pub(super) fn label_of(file: &Path) -> String {
    stem_of(&file.file_name().unwrap_or_default().to_string_lossy()).into()
}

#[cfg(test)]
mod tests {
    use cxagent_testkit::fuzz::Fuzz;

    use super::*;

    fn on_hub(selector: &str) -> HubModel {
        HubModel { repository: "o/r".into(), selector: Some(selector.to_owned()).filter(|text| !text.is_empty()) }
    }

    #[test]
    fn a_name_is_a_file_or_on_the_hub_in_every_way_that_people_copy_it() {
        for (name, selector) in [
            ("o/r", ""),
            ("o/r:Q8_0", "Q8_0"),
            ("o/r:sub/m.gguf", "sub/m.gguf"),
            ("hf.co/o/r:Q8_0", "Q8_0"),
            ("https://huggingface.co/o/r/", ""),
            ("https://huggingface.co/o/r/tree/main", ""),
            ("https://huggingface.co/o/r/blob/main/m.gguf", "m.gguf"),
            ("https://huggingface.co/o/r/resolve/main/m.gguf?download=true", "m.gguf"),
        ] {
            assert_eq!(Source::parse(name), Ok(Source::Hub(on_hub(selector))), "{name}");
        }
        for name in ["m.gguf", "models/m.GGUF", "./o/r", "/blobs/sha256-1", "~/m.gguf", "Cargo.toml"] {
            assert!(matches!(Source::parse(name), Ok(Source::File(path)) if path.is_absolute()), "{name}");
        }
        for name in ["gpt-5", "o/..", "a/b/c", "o/r r", "qwen3:8b", "https://elsewhere.test/m.gguf"] {
            assert!(Source::parse(name).unwrap_err().contains("OWNER/REPOSITORY"), "{name}");
        }
    }

    #[test]
    fn the_quantization_picks_the_model_and_all_its_parts() {
        let files = [
            "README.md",
            "mmproj-F16.gguf",
            "../m-Q2_K.gguf",
            "m-UD-Q4_K_M.gguf",
            "m-IQ4_NL.gguf",
            "m.q8_0.gguf",
            "m_q5_0.gguf",
            "m-Q6_K-00001-of-00002.gguf",
            "BF16/m-BF16-00002-of-00002.gguf",
            "BF16/m-BF16-00001-of-00002.gguf",
        ]
        .map(String::from);
        let select = |selector| on_hub(selector).select(&files).map(|parts| parts.join(" "));
        assert_eq!(select("").unwrap(), "m-UD-Q4_K_M.gguf");
        assert_eq!(select("Q8_0").unwrap(), "m.q8_0.gguf");
        assert_eq!(select("Q5_0").unwrap(), "m_q5_0.gguf");
        assert_eq!(select("m-IQ4_NL.gguf").unwrap(), "m-IQ4_NL.gguf");
        assert_eq!(select("bf16").unwrap(), "BF16/m-BF16-00001-of-00002.gguf BF16/m-BF16-00002-of-00002.gguf");
        assert!(select("Q6_K").unwrap_err().contains("lacks m-Q6_K-00002-of-00002.gguf"));
        for absent in ["F16", "Q4_K", "Q4_NL", "Q2_K", "../m-Q2_K.gguf"] {
            assert!(select(absent).unwrap_err().contains("It has: m.q8_0.gguf, "), "{absent}");
        }
        assert!(on_hub("").select(&files[..2]).unwrap_err().contains("no GGUF model"));
        assert_eq!(on_hub("").select(&files[8..]).unwrap().len(), 2);
    }

    #[test]
    fn any_name_is_refused_or_is_a_file_or_a_repository_that_stays_in_the_cache() {
        let samples =
            ["o/r:Q8_0", "https://huggingface.co/o/r/resolve/main/m.gguf?download=true", "hf.co/a_b/c.d", "~/m.gguf"];
        let mut on_hub = 0;
        Fuzz::new(samples).tokens(&["/", ":", "..", "../", "?", "-", ".gguf", "/tree/main", "hf.co/"]).text(|name| {
            let Ok(source) = Source::parse(name) else { return };
            assert!(!source.label().contains('/'));
            if let Source::Hub(HubModel { repository, .. }) = source {
                on_hub += 1;
                let is_plain =
                    |step: &str| !step.starts_with(['.', '-']) && step.bytes().all(|it| it.is_ascii_graphic());
                assert!(matches!(repository.split('/').collect::<Vec<_>>()[..], [a, b] if is_plain(a) && is_plain(b)));
            }
        });
        assert!(on_hub >= 100, "only {on_hub} names were on the hub");
    }

    #[test]
    fn any_list_of_files_gives_only_listed_models_inside_the_repository() {
        let samples =
            ["\nm-Q4_K_M.gguf\nmmproj-F16.gguf", "Q6_K\nd/m-Q6_K-00001-of-00002.gguf\nd/m-Q6_K-00002-of-00002.gguf"];
        let mut selected = 0;
        Fuzz::new(samples).tokens(&["\n", "/", "../", "./", ".gguf", "-00001-of-", "65535", "Q4_K_M"]).text(|text| {
            let (selector, files) = text.split_once('\n').unwrap_or((text, ""));
            let files: Vec<_> = files.lines().map(String::from).collect();
            let Ok(parts) = on_hub(selector).select(&files) else { return };
            selected += 1;
            let stays = |part: &String| {
                Path::new(part).components().all(|step| matches!(step, std::path::Component::Normal(_)))
            };
            assert!(!parts.is_empty() && parts.iter().all(|part| files.contains(part) && is_gguf(part) && stays(part)));
        });
        assert!(selected >= 100, "only {selected} lists had a model");
    }
}
