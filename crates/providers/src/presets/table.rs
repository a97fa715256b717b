//! The presets. The addresses and variables are those of each service's own SDK, or else of models.dev.

use super::{Auth, CacheKey, Env, List, Preset, ThinkingSwitch, variable};
use crate::Kind;

const PROMPT_CACHE_KEY: CacheKey = CacheKey::Field("prompt_cache_key");

const fn service(
    name: &'static str,
    title: &'static str,
    base_url: &'static str,
    key_variables: &'static [&'static str],
    default_model: &'static str,
) -> Preset {
    Preset {
        name,
        title,
        kind: Kind::OpenAiCompatible,
        base_url,
        key_variables,
        key_command: None,
        default_model,
        has_sign_in: false,
        address: None,
        model_list: List::Facts,
        catalog: (name, ""),
        is_imitated: false,
        auth: Auth::Usual,
        cache_key: CacheKey::None,
        thinking_switch: None,
        refuses: &[],
        needs_reasoning_back: false,
        model_in_path: false,
    }
}

const fn server(name: &'static str, title: &'static str, base_url: &'static str) -> Preset {
    Preset { model_list: List::Choosing, catalog: ("", ""), ..service(name, title, base_url, &[], "") }
}

#[rustfmt::skip]
pub(super) static PRESETS: &[Preset] = &[
    Preset {
        kind: Kind::Anthropic, model_list: List::Choosing, is_imitated: true,
        ..service("anthropic", "Anthropic", "https://api.anthropic.com",
            &["ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"], "claude-sonnet-5-5")
    },
    Preset {
        kind: Kind::OpenAiResponses, model_list: List::Choosing, is_imitated: true, cache_key: PROMPT_CACHE_KEY,
        refuses: &["max_tokens"],
        ..service("openai", "OpenAI", "https://api.openai.com/v1", &["OPENAI_API_KEY"], "gpt-6.1-sol")
    },
    Preset {
        has_sign_in: true, cache_key: CacheKey::Field("session_id"), thinking_switch: Some(ThinkingSwitch::Reasoning),
        ..service("openrouter", "OpenRouter", "https://openrouter.ai/api/v1", &["OPENROUTER_API_KEY"], "openrouter/auto")
    },
    Preset {
        catalog: ("google", ""),
        ..service("gemini", "Google Gemini", "https://generativelanguage.googleapis.com/v1beta/openai",
            &["GEMINI_API_KEY", "GOOGLE_API_KEY"], "gemini-flash-latest")
    },
    Preset {
        model_list: List::Choosing, thinking_switch: Some(ThinkingSwitch::Type), needs_reasoning_back: true,
        ..service("deepseek", "DeepSeek", "https://api.deepseek.com", &["DEEPSEEK_API_KEY"], "deepseek-flash")
    },
    Preset {
        cache_key: PROMPT_CACHE_KEY, refuses: &["stream_options"],
        ..service("mistral", "Mistral", "https://api.mistral.ai/v1", &["MISTRAL_API_KEY"], "mistral-large-latest")
    },
    Preset {
        model_list: List::Choosing,
        ..service("groq", "Groq", "https://api.groq.com/openai/v1", &["GROQ_API_KEY"], "openai/gpt-oss-120b")
    },
    Preset {
        model_list: List::Choosing, cache_key: CacheKey::Header("x-grok-conv-id"),
        ..service("xai", "xAI", "https://api.x.ai/v1", &["XAI_API_KEY"], "grok-4.7")
    },
    Preset {
        kind: Kind::OpenAiResponses, address: Some(azure), model_list: List::Nothing, auth: Auth::Azure,
        cache_key: PROMPT_CACHE_KEY,
        ..service("azure", "Azure OpenAI", "https://{resource}.openai.azure.com/openai/v1",
            &["AZURE_OPENAI_API_KEY", "AZURE_API_KEY"], "gpt-6.1-sol")
    },
    Preset {
        kind: Kind::Anthropic, address: Some(azure_claude), model_list: List::Nothing, auth: Auth::Azure,
        catalog: ("azure", "claude"),
        ..service("azure-claude", "Claude on Microsoft Foundry", "https://{resource}.services.ai.azure.com/anthropic",
            &["ANTHROPIC_FOUNDRY_API_KEY"], "claude-sonnet-5-5")
    },
    Preset {
        kind: Kind::Anthropic, address: Some(|env| bedrock(env, "anthropic")), model_list: List::Nothing,
        catalog: ("amazon-bedrock", "anthropic."),
        ..service("bedrock", "Claude on Amazon Bedrock", "https://bedrock-mantle.{region}.api.aws/anthropic",
            &["AWS_BEARER_TOKEN_BEDROCK"], "anthropic.claude-sonnet-5-5")
    },
    Preset {
        kind: Kind::OpenAiResponses, address: Some(|env| bedrock(env, "openai/v1")), model_list: List::Nothing,
        catalog: ("amazon-bedrock", "openai.gpt-"),
        ..service("bedrock-openai", "OpenAI on Amazon Bedrock", "https://bedrock-mantle.{region}.api.aws/openai/v1",
            &["AWS_BEARER_TOKEN_BEDROCK"], "openai.gpt-6.1-sol")
    },
    Preset {
        address: Some(|env| Ok(vertex(env)? + "/endpoints/openapi")), model_list: List::Nothing,
        key_command: Some(GCLOUD), catalog: ("google-vertex", "gemini"),
        ..service("vertex", "Gemini on Vertex AI",
            "https://aiplatform.googleapis.com/v1/projects/{project}/locations/global/endpoints/openapi",
            &["VERTEX_ACCESS_TOKEN"], "google/gemini-3.8-flash")
    },
    Preset {
        kind: Kind::Anthropic, address: Some(vertex), model_list: List::Nothing, auth: Auth::Bearer,
        key_command: Some(GCLOUD), catalog: ("google-vertex", "claude"), model_in_path: true,
        ..service("vertex-claude", "Claude on Vertex AI",
            "https://aiplatform.googleapis.com/v1/projects/{project}/locations/global",
            &["VERTEX_ACCESS_TOKEN"], "claude-sonnet-5-5")
    },
    Preset {
        thinking_switch: Some(ThinkingSwitch::Type),
        ..service("zai", "Z.ai", "https://api.z.ai/api/paas/v4", &["ZAI_API_KEY", "ZHIPU_API_KEY"], "glm-5.3")
    },
    Preset {
        thinking_switch: Some(ThinkingSwitch::Type), catalog: ("zai-coding-plan", ""),
        ..service("zai-coding", "Z.ai coding plan", "https://api.z.ai/api/coding/paas/v4",
            &["ZAI_API_KEY", "ZHIPU_API_KEY"], "glm-5.3")
    },
    Preset {
        thinking_switch: Some(ThinkingSwitch::Type), needs_reasoning_back: true, cache_key: PROMPT_CACHE_KEY,
        catalog: ("moonshotai", ""),
        ..service("moonshot", "Moonshot (Kimi)", "https://api.moonshot.ai/v1", &["MOONSHOT_API_KEY"], "kimi-k3.1-pro")
    },
    Preset {
        kind: Kind::Anthropic,
        ..service("minimax", "MiniMax", "https://api.minimax.io/anthropic/v1", &["MINIMAX_API_KEY"], "MiniMax-M3")
    },
    Preset {
        thinking_switch: Some(ThinkingSwitch::Flag), catalog: ("alibaba", ""),
        ..service("qwen", "Qwen (Alibaba Cloud)", "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
            &["DASHSCOPE_API_KEY"], "qwen3.8-max")
    },
    Preset {
        thinking_switch: Some(ThinkingSwitch::Reasoning), catalog: ("togetherai", ""),
        ..service("together", "Together AI", "https://api.together.ai/v1", &["TOGETHER_API_KEY"], "zai-org/GLM-5.3")
    },
    Preset {
        cache_key: CacheKey::Header("x-session-affinity"), catalog: ("fireworks-ai", ""),
        ..service("fireworks", "Fireworks AI", "https://api.fireworks.ai/inference/v1", &["FIREWORKS_API_KEY"],
            "accounts/fireworks/models/kimi-k3p1-pro")
    },
    service("cerebras", "Cerebras", "https://api.cerebras.ai/v1", &["CEREBRAS_API_KEY"], "gpt-oss-120b"),
    service("deepinfra", "DeepInfra", "https://api.deepinfra.com/v1/openai", &["DEEPINFRA_API_KEY"], "zai-org/GLM-5.3"),
    service("nebius", "Nebius", "https://api.tokenfactory.nebius.com/v1", &["NEBIUS_API_KEY"], "zai-org/GLM-5.3"),
    service("baseten", "Baseten", "https://inference.baseten.co/v1", &["BASETEN_API_KEY"], "zai-org/GLM-5.3"),
    service("nvidia", "NVIDIA", "https://integrate.api.nvidia.com/v1", &["NVIDIA_API_KEY"], "z-ai/glm-5.3-flash"),
    service("vercel", "Vercel AI Gateway", "https://ai-gateway.vercel.sh/v1", &["AI_GATEWAY_API_KEY"],
        "anthropic/claude-sonnet-5.5"),
    service("ollama-cloud", "Ollama Cloud", "https://ollama.com/v1", &["OLLAMA_API_KEY"], "glm-5.3"),
    // Last of the services, since many people have this token only for downloads.
    service("huggingface", "Hugging Face", "https://router.huggingface.co/v1", &["HF_TOKEN"], "zai-org/GLM-5.3"),
    server("llama.cpp", "llama.cpp", "http://127.0.0.1:8080"),
    Preset {
        kind: Kind::Ollama, address: Some(|env| Ok(crate::discovery::ollama_url(variable(env, "OLLAMA_HOST")))),
        ..server("ollama", "Ollama", "http://127.0.0.1:11434")
    },
    server("lmstudio", "LM Studio", "http://127.0.0.1:1234"),
    server("vllm", "vLLM", "http://127.0.0.1:8000"),
];

const GCLOUD: &str = "gcloud auth print-access-token";

/// All that the functions below read.
pub(super) const ACCOUNT_VARIABLES: &[&str] = &[
    "AZURE_OPENAI_ENDPOINT",
    "AZURE_RESOURCE_NAME",
    "ANTHROPIC_FOUNDRY_RESOURCE",
    "AWS_REGION",
    "AWS_DEFAULT_REGION",
    "GOOGLE_CLOUD_PROJECT",
    "ANTHROPIC_VERTEX_PROJECT_ID",
    "GOOGLE_CLOUD_LOCATION",
    "CLOUD_ML_REGION",
];

/// A value that becomes part of a host or a path, and so must not lead anywhere else. The error is the first name.
fn label(env: Env<'_>, names: &[&'static str]) -> Result<String, &'static str> {
    let is_label = |value: &String| value.chars().all(|c| c.is_ascii_alphanumeric() || c == '-');
    names.iter().find_map(|name| variable(env, name)).filter(is_label).ok_or(names[0])
}

fn azure(env: Env<'_>) -> Result<String, &'static str> {
    let Some(endpoint) = variable(env, "AZURE_OPENAI_ENDPOINT") else {
        let resource = label(env, &["AZURE_RESOURCE_NAME"]).or(Err("AZURE_OPENAI_ENDPOINT"))?;
        return Ok(format!("https://{resource}.openai.azure.com/openai/v1"));
    };
    let root = endpoint.trim_end_matches('/').trim_end_matches("/v1").trim_end_matches("/openai");
    Ok(format!("{root}/openai/v1"))
}

fn azure_claude(env: Env<'_>) -> Result<String, &'static str> {
    let resource = label(env, &["ANTHROPIC_FOUNDRY_RESOURCE", "AZURE_RESOURCE_NAME"])?;
    Ok(format!("https://{resource}.services.ai.azure.com/anthropic"))
}

fn bedrock(env: Env<'_>, path: &str) -> Result<String, &'static str> {
    Ok(format!("https://bedrock-mantle.{}.api.aws/{path}", label(env, &["AWS_REGION", "AWS_DEFAULT_REGION"])?))
}

fn vertex(env: Env<'_>) -> Result<String, &'static str> {
    const LOCATION: [&str; 2] = ["GOOGLE_CLOUD_LOCATION", "CLOUD_ML_REGION"];
    let project = label(env, &["GOOGLE_CLOUD_PROJECT", "ANTHROPIC_VERTEX_PROJECT_ID"])?;
    let is_named = LOCATION.iter().any(|name| variable(env, name).is_some());
    let location = if is_named { label(env, &LOCATION)? } else { "global".into() };
    let host = match location.as_str() {
        "global" => "aiplatform".into(),
        "us" | "eu" => format!("aiplatform.{location}.rep"),
        region => format!("{region}-aiplatform"),
    };
    Ok(format!("https://{host}.googleapis.com/v1/projects/{project}/locations/{location}"))
}
