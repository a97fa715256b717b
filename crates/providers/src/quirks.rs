//! What a server has refused, and how later requests avoid it.
//!
//! Each change is a guess from the wording of an error. It is kept only if the changed request then passes.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use agent_core::{Image, Origin, Part, Request, ToolSpec};

use crate::catalog::claude;
use crate::dialect::Steering;
use crate::failure::Refusal;
use crate::prompt::{self, Strictness};
use crate::{Kind, ModelCard, Preset, mentions};

/// Fields that a request can do without. `adaptive` falls back to a thinking budget, `max_tokens` to its newer name.
const OPTIONAL_FIELDS: &[&str] = &[
    "stream_options",
    "seed",
    "logprobs",
    "grammar",
    "prompt_cache_key",
    "session_id",
    "eager_input_streaming",
    "display",
    "cache_control",
    "chat_template_kwargs",
    "adaptive",
    "output_config",
    "reasoning_effort",
    "summary",
    "include",
    "store",
];
const NO_TOOLS: &[&str] = &[
    "does not support tools",
    "tools param requires",
    "enable-auto-tool-choice",
    "tools are not supported",
    "tools is not supported",
    "support tool use",
    "function calling is not",
];
const ABOUT_IMAGES: &[&str] = &["image", "vision", "multimodal", "multi-modal", "mmproj"];
const NO_IMAGES: &[&str] =
    &["not support", "only supported", "mmproj", "not a multimodal", "unknown variant", "support image"];
const ABOUT_SIGNATURES: &[&str] =
    &["signature", "encrypted_content", "encrypted content", "`thinking`", "redacted_thinking", "'rs_"];
const NO_SYSTEM_ROLE: &[&str] =
    &["system role", "role 'system'", "developer instruction", "only user and assistant", "must alternate"];
const BEFORE_OUTPUT_CAP: &[&str] = &[" > ", "at most", "less than or equal to", "<=", "[1,", "maximum value"];
const ABOUT_SCHEMAS: &[&str] = &["schema", "grammar", "function_declarations", "function.parameters", "].parameters"];
/// A reply with fewer tokens than this is of no use, so the credit counts as spent.
const SMALLEST_AFFORDABLE_CAP: u64 = 1024;

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Quirks {
    /// The API that this model needs, in place of the configured one.
    pub(crate) api: Option<Kind>,
    /// Only this many of the newest images are sent.
    pub(crate) most_images: Option<usize>,
    /// Smaller copies, by the fingerprint of the original.
    pub(crate) scaled_images: BTreeMap<u64, Arc<Image>>,
    /// The output cap that the account's credit covers.
    pub(crate) affordable_cap: Option<u64>,
    /// Gemini wants a signature on every message with calls, also on those that it did not write.
    pub(crate) signatures_required: bool,
    /// Anthropic is asked to drop just the thinking whose prefix has changed, and not to refuse the request.
    pub(crate) drops_stale_thinking: bool,
    refused_fields: BTreeSet<&'static str>,
    /// By fingerprint.
    pub(crate) refused_images: BTreeSet<u64>,
    /// Fingerprints of the replay data of reasoning and calls.
    pub(crate) refused_signatures: BTreeSet<u64>,
    pub(crate) schemas: BTreeMap<String, Strictness>,
    pub(crate) output_cap: Option<u64>,
    pub(crate) no_images: bool,
    pub(crate) no_reasoning: bool,
    /// Every assistant message needs a reasoning field, even an empty one.
    pub(crate) reasoning_required: bool,
    pub(crate) no_system_role: bool,
    /// Tools are described in the system prompt, and calls are read from the text.
    pub(crate) tools_in_prompt: bool,
    /// Mistral's templates want ids of nine letters and digits.
    pub(crate) short_ids: bool,
    /// The routes are not under `/v1`.
    pub(crate) unversioned: bool,
}

/// The request that was refused.
pub(crate) struct Sent<'a> {
    pub(crate) request: Request<'a>,
    pub(crate) kind: Kind,
    pub(crate) output_cap: Option<u64>,
    pub(crate) steering: Option<Steering<'a>>,
    pub(crate) thinking: Option<&'a str>,
    /// The cap on thinking is lifted.
    pub(crate) thinks_freely: bool,
    /// For the model, about its last attempt.
    pub(crate) hint: Option<&'a str>,
}

fn turn_on(flag: &mut bool) -> bool {
    !std::mem::replace(flag, true)
}

impl Quirks {
    /// Adds what is known beforehand of this service and model.
    pub(crate) fn expect(&mut self, preset: Option<&Preset>, host: &str, card: &ModelCard) {
        let id = card.id.to_lowercase();
        self.refused_fields.extend(preset.into_iter().flat_map(|preset| preset.refuses));
        let service = preset.map_or(host, |preset| preset.name);
        self.short_ids |= mentions(&format!("{service} {id}"), &["mistral", "devstral", "codestral"]);
        self.reasoning_required |= preset.is_some_and(|preset| preset.needs_reasoning_back);
        self.signatures_required |= matches!(service, "gemini" | "vertex");
        self.no_images |= card.images == Some(false);
        let Some(version) = claude::version(&id) else { return };
        let refused = [
            ("adaptive", version < (4, 6)),
            ("disabled", claude::always_thinks(&id) || (id.contains("sonnet") && version >= (5, 5))),
            ("between_tools", claude::always_thinks(&id)),
        ];
        self.refused_fields.extend(refused.into_iter().filter_map(|(field, is_refused)| is_refused.then_some(field)));
    }

    /// OpenRouter reserves credit for the longest reply that a request allows.
    pub(crate) fn adapt_to_credit(&mut self, refusal: &Refusal, sent: &Sent<'_>) -> bool {
        // The reply's own prompt is paid for at every step, so leave some room.
        let cap = refusal.number_after("can only afford").map(|tokens| tokens / 10 * 9);
        let cap = cap.filter(|cap| (SMALLEST_AFFORDABLE_CAP..sent.output_cap.unwrap_or(u64::MAX)).contains(cap));
        self.affordable_cap = cap.or(self.affordable_cap);
        cap.is_some()
    }

    pub(crate) fn allows(&self, field: &str) -> bool {
        !self.refused_fields.contains(field)
    }

    /// Makes the one change that `refusal` points to, if any. Each can be made only once, so the retries end.
    pub(crate) fn adapt(&mut self, refusal: &Refusal, sent: &Sent<'_>) -> bool {
        let tools = sent.request.tools;
        // A newer Claude gets a thinking setting even when no level is named.
        let may_think = sent.thinking.is_some() || (sent.kind == Kind::Anthropic && !refusal.says(ABOUT_SIGNATURES));
        self.adapt_api(refusal, sent.kind)
            || (refusal.says(NO_TOOLS) && !tools.is_empty() && turn_on(&mut self.tools_in_prompt))
            || (refusal.says(ABOUT_SCHEMAS) && self.adapt_schemas(refusal, tools))
            || (refusal.says(ABOUT_IMAGES) && self.adapt_images(refusal, sent.request))
            || self.adapt_thinking_off(refusal, sent)
            || self.adapt_reasoning(refusal, sent.request)
            || sent.output_cap.is_some_and(|cap| self.adapt_output_cap(refusal, cap))
            || self.adapt_fields(refusal, may_think)
            || self.adapt_form(refusal)
            // Servers without images often just complain about the shape of a message.
            || (matches!(refusal.status, Some(400 | 422)) && self.adapt_images(refusal, sent.request))
    }

    /// What the user should know about the changes since `before`.
    pub(crate) fn warnings_since(&self, before: &Self) -> Vec<String> {
        let general = [
            (
                self.api != before.api && self.api == Some(Kind::OpenAiResponses),
                "This model needs the Responses API, so that is used. Set `kind` to \"openai-responses\" to start with it.",
            ),
            (
                self.most_images != before.most_images,
                "The server limits the images in one request, so the oldest are left out.",
            ),
            (self.scaled_images.len() != before.scaled_images.len(), "An image was too large, so it is scaled down."),
            (
                self.affordable_cap.is_some() && before.affordable_cap.is_none(),
                "The account's credit is low, so replies are limited to what it covers.",
            ),
            (
                self.allows("between_tools") != before.allows("between_tools"),
                "This model cannot turn thinking off, so it thinks as little as it can.",
            ),
            (
                self.tools_in_prompt != before.tools_in_prompt,
                "The server takes no tools for this model, so they are described in the prompt instead.",
            ),
            (self.no_images != before.no_images, "This model takes no images, so it gets a placeholder for each."),
            (
                self.refused_images != before.refused_images,
                "The server refused an image, so the model gets a placeholder for it.",
            ),
            (
                self.allows("reasoning_effort") != before.allows("reasoning_effort"),
                "The server refused this thinking level, so the model's own default is used.",
            ),
        ];
        let mut warnings: Vec<_> =
            general.into_iter().filter(|(changed, _)| *changed).map(|(_, text)| text.to_owned()).collect();
        for (withheld, outcome) in [(false, "a simpler one is sent"), (true, "it is not offered")] {
            let changed = self.schemas.iter().filter(|(name, now)| before.schemas.get(*name) != Some(now));
            let names: Vec<_> = changed
                .filter(|(_, now)| (**now == Strictness::Withheld) == withheld)
                .map(|(name, _)| name.as_str())
                .collect();
            if !names.is_empty() {
                warnings.push(format!("The server refused a tool's schema, so {outcome}: {}.", names.join(", ")));
            }
        }
        warnings
    }

    fn adapt_api(&mut self, refusal: &Refusal, sent: Kind) -> bool {
        let wanted = match sent {
            _ if !refusal.says(&["support"]) => return false,
            Kind::OpenAiCompatible if refusal.says(&["v1/responses", "responses api"]) => Kind::OpenAiResponses,
            Kind::OpenAiResponses if refusal.says(&["v1/chat/completions"]) => Kind::OpenAiCompatible,
            _ => return false,
        };
        self.refused_fields.insert(sent.name()) && self.api.replace(wanted) != Some(wanted)
    }

    /// Claude's models differ in which setting turns thinking off, if any does.
    fn adapt_thinking_off(&mut self, refusal: &Refusal, sent: &Sent<'_>) -> bool {
        sent.kind == Kind::Anthropic
            && matches!(sent.thinking, Some("off" | "none"))
            && refusal.says(&["disabled", "between_tools"])
            && (self.refused_fields.insert("disabled") || self.refused_fields.insert("between_tools"))
    }

    fn adapt_schemas(&mut self, refusal: &Refusal, tools: &[ToolSpec]) -> bool {
        let strictness = |tool: &ToolSpec| self.schemas.get(&tool.name).copied().unwrap_or_default();
        let offered: Vec<_> = tools.iter().filter(|tool| strictness(tool) != Strictness::Withheld).collect();
        let suspects = |next, fits: fn(&ToolSpec) -> bool| {
            let suspects = offered.iter().filter(|tool| strictness(tool) < next && fits(tool));
            Some(suspects.map(|tool| (tool.name.clone(), next)).collect::<Vec<_>>()).filter(|all| !all.is_empty())
        };
        // With nobody named, every tool that is not ours is a suspect, but none is withheld on suspicion.
        let changes = (blamed(refusal, &offered)
            .and_then(|tool| Some(vec![(tool.name.clone(), strictness(tool).next()?)])))
        .or_else(|| suspects(Strictness::Plain, |tool| !prompt::is_plain(&tool.parameters)))
        .or_else(|| suspects(Strictness::Open, |tool| tool.origin != Origin::BuiltIn));
        changes.map(|changes| self.schemas.extend(changes)).is_some()
    }

    fn adapt_images(&mut self, refusal: &Refusal, request: Request<'_>) -> bool {
        let mut newest_first = request.messages.iter().rev().map(|message| {
            let all = prompt::images_of(message).map(prompt::image_fingerprint);
            all.filter(|image| !self.refused_images.contains(image)).collect::<Vec<_>>()
        });
        let Some(suspects) = newest_first.find(|images| !images.is_empty() && !self.no_images) else { return false };
        if refusal.says(NO_IMAGES) && !refusal.says(&["format", "media type", "media_type"]) {
            self.no_images = true;
        } else {
            self.refused_images.extend(suspects);
        }
        true
    }

    fn adapt_reasoning(&mut self, refusal: &Refusal, request: Request<'_>) -> bool {
        let parts = || request.messages.iter().flat_map(|message| &message.parts);
        let lacks_signature = refusal.says(&["thought_signature", "thought signature"]) && refusal.says(&["missing"]);
        if (lacks_signature && turn_on(&mut self.signatures_required))
            || (refusal.says(&["prefix_mismatch_behavior"]) && turn_on(&mut self.drops_stale_thinking))
        {
            return true;
        }
        if refusal.says(ABOUT_SIGNATURES) {
            let before = self.refused_signatures.len();
            self.refused_signatures.extend(parts().filter_map(|part| match part {
                Part::Reasoning(reasoning) => Some(prompt::replay_fingerprint(&reasoning.replay)),
                Part::Call(call) if !call.replay.is_null() => Some(prompt::replay_fingerprint(&call.replay)),
                _ => None,
            }));
            if self.refused_signatures.len() > before {
                return true;
            }
        }
        if refusal.says(&["reasoning_content"]) && refusal.says(&["missing", "must be passed back"]) {
            return turn_on(&mut self.reasoning_required);
        }
        let about_history = refusal.says(&["reasoning_content", "reasoning_details"])
            || (refusal.says(&["reasoning"]) && refusal.says(&["messages", "input[", "item"]));
        about_history && parts().any(|part| matches!(part, Part::Reasoning(_))) && turn_on(&mut self.no_reasoning)
    }

    fn adapt_output_cap(&mut self, refusal: &Refusal, sent: u64) -> bool {
        if refusal.says(&["max_completion_tokens"]) && self.refused_fields.insert("max_tokens") {
            return true;
        }
        let named = BEFORE_OUTPUT_CAP
            .iter()
            .filter_map(|phrase| refusal.number_after(phrase))
            .find(|cap| (1..sent).contains(cap));
        let named = named.filter(|_| refusal.says(&["max_tokens", "max_completion_tokens", "max_output_tokens"]));
        self.output_cap = named.or(self.output_cap);
        named.is_some()
    }

    fn adapt_fields(&mut self, refusal: &Refusal, thinks: bool) -> bool {
        let field = match OPTIONAL_FIELDS.iter().find(|field| self.allows(field) && has_word(&refusal.text, field)) {
            Some(field) => field,
            None if refusal.says(&["encrypted content"]) => "include",
            None if refusal.says(&["prefill"]) => return false,
            None if thinks && refusal.says(&["think", "reasoning", "effort"]) => "reasoning_effort",
            None => return false,
        };
        self.refused_fields.insert(field)
    }

    fn adapt_form(&mut self, refusal: &Refusal) -> bool {
        (refusal.says(&["tool call id"]) && refusal.says(&["9"]) && turn_on(&mut self.short_ids))
            || (refusal.says(NO_SYSTEM_ROLE) && turn_on(&mut self.no_system_role))
            || (refusal.status == Some(404) && !refusal.says(&["model"]) && turn_on(&mut self.unversioned))
    }
}

/// The tool that an error names, or points to by its place in the list.
fn blamed<'a>(refusal: &Refusal, tools: &[&'a ToolSpec]) -> Option<&'a ToolSpec> {
    let place = ["function_declarations[", "tools[", "tools."].into_iter().find_map(|list| refusal.number_after(list));
    let named = || tools.iter().find(|tool| has_word(&refusal.text, &prompt::wire_name(&tool.name).to_lowercase()));
    place.and_then(|place| tools.get(usize::try_from(place).ok()?)).or_else(named).copied()
}

fn has_word(text: &str, word: &str) -> bool {
    text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_' && c != '-').any(|found| found == word)
}
