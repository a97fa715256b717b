//! Every key of `config.json`, defined once: its method, its [kind](super::schema), its name, default and meaning.

// A feature that is left out reads none of its keys.
#![cfg_attr(not(all(feature = "mcp", feature = "plugins")), allow(dead_code))]

use super::schema::{
    Choice, Custom, Flag, Key, Kind, Literal, Members, Number, OneOf, ProviderName, Section, Text, Texts, Whole, key,
    table, with_paths,
};
use super::{ConfigError, Entry};

const DAY_SECONDS: u64 = 24 * 60 * 60;
const MOST_TOKENS: u64 = 1_000_000_000_000;

table! { Top {
    default_provider: ProviderName = key("defaultProvider", "the first", "The model that a new session starts with").in_settings(Section::Models),
    classifier: ProviderName = key("classifier", "none", "The model that may pass commands in auto mode").in_settings(Section::Models),
    fallback: ProviderName = key("fallback", "none", "The model that takes over a turn when the service is down or its quota is spent").in_settings(Section::Models),
    model_aliases: Members = key("modelAliases", "none", "Names such as `sonnet`, each with the provider or `PROVIDER:MODEL` that it stands for"),
    theme: Text = key("theme", "auto", "The colours. /theme previews them").in_settings(Section::Screen),
    vim_keys: Flag = key("vimKeys", "false", "Edit your message with Vim's keys and modes").in_settings(Section::Screen),
    keys: Members = key("keys", "", "Actions, each with a key or a list of [keys](reference-keys.md)"),
    notifications: Flag = key("notifications", "true", "[Notify you](sessions.md#notifications) when a turn ends or has a question while you are away").in_settings(Section::Screen),
    pass_env: Texts = key("passEnv", "none", "Key variables that commands may see"),
    plugin_paths: Texts = key("pluginPaths", "none", "Folders to search first for plugins; a relative one starts at the project"),
    claude_code_settings: Flag = key("claudeCodeSettings", "true", "`false` takes only deny and ask rules from your own [Claude Code settings](moving.md#settings), and never asks about the rest"),
    disable_all_hooks: Flag = key("disableAllHooks", "false", "Run no [hooks](hooks.md). In a project's file, none of the project's"),
mcp_servers: Custom = key("mcpServers", "", "The same as `mcp`, as other programs name it"),
    providers: Members = key("providers", "", "Each name stands for one endpoint and one [model](models.md)").holds(".<name>.", Provider::KEYS),
    orchestrator: Orchestrator<'a> = key("orchestrator", "", "The turn loop"),
    limits: Limits<'a> = key("limits", "", "[Bounds on one turn](walking-away.md#limits), with all its workers"),
    permissions: Permissions<'a> = key("permissions", "", "Lists of [rules](permissions.md). Deny beats ask, and ask beats allow"),
    sandbox: Sandbox<'a> = key("sandbox", "", "[Confining commands](sandbox.md)"),
    verify: Custom<Verify<'a>> = key("verify", "", "[The check](verify.md) after a turn that changed files"),
    llm_agent: MainAgent<'a> = key("llmAgent", "", "The main agent"),
    agents: Members = key("agents", "", "Kinds of [worker](workers.md)").holds(".<name>.", Agent::KEYS),
    other_agents: Members = key("otherAgents", "", "How to reach the chats of [other agents](workers.md) that a command started").holds(".<program>.", OtherAgent::KEYS),
    mcp: Custom = key("mcp", "", "[MCP servers](mcp.md)").holds(".<name>.", McpServer::KEYS),
    hooks: Custom = key("hooks", "", "[Commands that run at events](hooks.md). `hooks.include` names further files that hold `hooks`").holds(".<event>[].", HookGroup::KEYS),
    web_search: WebSearch<'a> = key("webSearch", "", "The engine behind [`web_search`](tools.md#web-search)"),
    web: Web<'a> = key("web", "", "[The web app](browser.md). It reads these when it starts"),
    notify: Notify<'a> = key("notify", "", "[Notifications on your phone](browser.md#notifications)"),
    plugins: Members = key("plugins", "", "Installed [plugins](plugins.md)").holds(".<name>.", Plugin::KEYS),
    stores: Custom = key("stores", "", "Catalogs that offer [plugins](plugins.md)").holds("[].", Store::KEYS),
} tolerates "$schema" }

table! { Provider {
    preset: Custom = key("preset", "the entry's name, if it has no `kind` or `baseUrl`", "A [known service](models.md#named-providers), which gives the defaults for `kind`, `baseUrl`, `apiKey` and `model`"),
    kind: Custom = key("kind", "`openai-compatible`", "`openai-compatible` (Chat Completions), `openai-responses`, `anthropic`, `ollama` or [`local`](local.md)"),
    model: Custom = key("model", "asked of the server", "The model's id; for `local`, a GGUF file or `OWNER/REPO[:QUANT]`"),
    description: Literal = key("description", "none", "Shown beside its name"),
    base_url: Custom = key("baseUrl", "OpenAI's, Anthropic's, or Ollama on loopback", "With or without `/v1` and a trailing slash. A query is kept"),
    api_key: Custom = key("apiKey", "none", "Sent as a bearer token; for `anthropic`, as `x-api-key`. The variable `CXAGENT_PROVIDER_<NAME>_APIKEY` overrides it"),
    api_key_command: Literal = key("apiKeyCommand", "none", "A shell command that prints the key. It runs again when the server answers 401"),
    fallback: Text = key("fallback", "the top-level one", "The provider or `PROVIDER:MODEL` that takes over when this one is unavailable"),
    extra_headers: Members = key("extraHeaders", "none", "Sent with every request; they replace headers of the same name"),
    context_window: Whole<256> = key("contextWindow", "asked of the server, else the catalog's", "In tokens"),
    max_output_tokens: Whole<1> = key("maxOutputTokens", "none; for `anthropic` the model's own, else 32,000", "Lowered to the room left in the window, and to half of the window"),
    max_concurrent_agents: Whole<0> = key("maxConcurrentAgents", "the server's slots, else 8", "Requests at once, counted over all entries with this base URL"),
    thinking: Text = key("thinking", "the model's own", "`off`, or an effort that the server knows. For `anthropic`, also a budget such as `\"4096\"`"),
    thinking_levels: Texts = key("thinkingLevels", "the model's own, else `off`, `low`, `medium`, `high`", "The efforts that can be chosen"),
    images: Flag = key("images", "sent until refused", "`false` sends a placeholder for each"),
    cache_control: Flag = key("cacheControl", "on for `anthropic`, and for Claude anywhere", "Marks cache breakpoints"),
    guided: Flag = key("guided", "on for a model that its server reports as under 3.5 billion parameters", "[Lead the model](guided.md) through small requests, in place of the tool loop"),
    warm_up: Flag = key("warmUp", "true", "`false` stops cxagent from [sending the prompt ahead](local.md#no-wait-for-the-prompt) to llama.cpp, Ollama and LM Studio, and from compacting in idle time"),
    max_thinking_tokens: Whole<0, MOST_TOKENS> = key("maxThinkingTokens", "for llama.cpp, Ollama and LM Studio, a quarter of the context window up to 8,192; else none", "About how long the model [may think](local.md#a-cap-on-thinking) before it has to answer. 0 means no cap"),
    server: Custom = key("server", "`llama-server` on the `PATH`", "For `local`: the absolute path of the llama-server to run"),
    server_args: Custom = key("serverArgs", "none", "For `local`: a list of further arguments for llama-server"),
    memory_gb: Custom = key("memoryGb", "what is free", "For `local`: the memory that the model may use, in GB"),
    price: Price<'a> = key("price", "", "In US dollars per million tokens. It replaces the prices of the server and the catalog"),
    first_byte_timeout_seconds: Whole<1, DAY_SECONDS> = key("firstByteTimeoutSeconds", "600; 1,800 self-hosted", "Silence before the first token. Self-hosted means loopback, plain `http` or a numeric address"),
    idle_timeout_seconds: Whole<1, DAY_SECONDS> = key("idleTimeoutSeconds", "300; 600 self-hosted", "Silence after the first token. A whole reply has no limit"),
    max_retries: Whole<0, 100> = key("maxRetries", "5", "Further attempts after a failure that may pass"),
} }

table! { Price {
    input: Number = key("input", "0", "Tokens that are sent"),
    output: Number = key("output", "0", "Tokens that the model writes"),
    cache_read: Number = key("cacheRead", "as `input`", "Tokens that are read from the cache"),
    cache_write: Number = key("cacheWrite", "as `input`", "Tokens that are written to the cache"),
} }

table! { Orchestrator {
    max_turns: Whole<0> = key("maxTurns", "300", "The most model requests in one turn. 0 means no limit").in_settings(Section::Turns),
    context_compress_threshold: Custom = key("contextCompressThreshold", "80%", "When to summarise the conversation: a number of tokens, or a percentage of the context window").in_settings(Section::Turns),
} }

table! { Limits {
    tool_calls: Whole<1, 500> = key("toolCalls", "500", "The most tool calls in a turn, 1 to 500").in_settings(Section::Limits),
    tool_minutes: Whole<1, 60> = key("toolMinutes", "60", "The most minutes that a turn's tools may run, 1 to 60").in_settings(Section::Limits),
    soft_tokens: Whole<0, MOST_TOKENS> = key("softTokens", "none", "After this many tokens in one turn, ask whether to go on. With nobody there, the model wraps up").in_settings(Section::Limits),
    hard_tokens: Whole<0, MOST_TOKENS> = key("hardTokens", "none", "Stop a turn after this many tokens").in_settings(Section::Limits),
} }

table! { Permissions {
    allow: Custom = key("allow", "none", "What passes without a question, such as `run_shell(cargo test *)`"),
    ask: Custom = key("ask", "none", "What asks, even if it only looks"),
    deny: Custom = key("deny", "none", "What is refused, in every mode"),
} }

table! { Sandbox {
    enabled: Flag = key("enabled", "by folder", "Run commands in the sandbox in every folder, or in none. Without it, you choose for each folder").in_settings(Section::Sandbox),
    network: Flag = key("network", "by host", "Give sandboxed commands all of the network, or none. Without it, each new host asks").in_settings(Section::Sandbox),
    hosts: Texts = key("hosts", "none", "Hosts that they may reach without a question, such as `*.example.com`"),
    writable: Texts = key("writable", "none", "Further paths that they may write to"),
    hidden: Texts = key("hidden", "none", "Further paths that they cannot read"),
} }

table! { Verify {
    command: Literal = key("command", "none", "Runs after changes, in projects with no check of their own").in_settings(Section::Check),
    proof: OneOf<ProofSetting> = key("proof", "auto", "When the check also runs on the code from before the turn: auto (if it takes under a minute), always or never").in_settings(Section::Check),
} }

#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ProofSetting {
    Auto,
    Always,
    Never,
}

impl Choice for ProofSetting {
    const WORDS: &[(&str, Self)] = &[("auto", Self::Auto), ("always", Self::Always), ("never", Self::Never)];
}

table! { MainAgent {
    tools: Custom = key("tools", "`all`", "Names give just those tools, `-name` removes one, `+name` adds one, and `all` or `inherited` starts from every tool"),
} }

table! { Agent {
    briefing: Text = key("briefing", "required, but for a built-in name", "Its system prompt"),
    description: Text = key("description", "", "Tells the main agent when to use it"),
    provider: Texts = key("provider", "the main agent's", "Its model. Of a list, the first counts"),
    max_turns: Whole<0> = key("maxTurns", "100", "The most steps that it may take"),
    tools: Custom = key("tools", "`inherited`", "As `llmAgent.tools`"),
} }

table! { OtherAgent {
    list: Custom = key("list", "", "The command that lists its chats: a list of words, or one string for a shell"),
    open: Custom = key("open", "", "The command that opens one. `{session}` and `{host}` are filled in"),
} }

table! { McpServer {
    command: Custom = key("command", "", "A list of words, or a program with `args`. One string with spaces and no `args` is run by `sh`, which then fills in its variables"),
    args: Custom = key("args", "none", "The program's arguments"),
    env: Custom = key("env", "none", "Variables for the command. It inherits yours too, without provider keys"),
    environment: Custom = key("environment", "", "The same as `env`"),
    cwd: Text = key("cwd", "the working folder, or a project's root", "Where the command runs"),
    url: Custom = key("url", "", "A server over streamable HTTP. One that refuses that is tried with the older SSE transport"),
    headers: Custom = key("headers", "none", "Sent with every request to `url`"),
    kind: Text = key("type", "by `command` or `url`", "`stdio`, `http` or `sse`"),
    oauth: Custom<OAuth<'a>> = key("oauth", "", "For an authorization server that does not register clients itself"),
    enabled: Flag = key("enabled", "true", "`false` keeps it off until `/mcp` turns it on"),
    disabled: Flag = key("disabled", "false", "The opposite of `enabled`"),
    timeout_ms: Whole<0> = key("timeoutMs", "60,000 to start, 600,000 in a call", "How long it may take to start, and how long a call may go without an answer or progress"),
    timeout: Number = key("timeout", "", "The same, in seconds if it is below 1,000"),
} tolerates "description", "name" }

table! { OAuth {
    client_id: Text = key("clientId", "none", "The client that you registered"),
    client_secret: Text = key("clientSecret", "none", "That client's secret"),
    callback_port: Whole<0, 65_535> = key("callbackPort", "any free one", "The loopback port that the browser comes back to"),
    scopes: Texts = key("scopes", "those that the server names", "The scopes to ask for"),
} }

table! { HookGroup {
    matcher: Custom = key("matcher", "everything", "The tools, or other subjects of the event, that the group's hooks run for"),
    hooks: Custom = key("hooks", "", "The group's hooks").holds("[].", Hook::KEYS),
} tolerates "description" }

table! { Hook {
    kind: Literal = key("type", "`command`", "`command`, `http`, `prompt` or `mcp_tool`"),
    command: Literal = key("command", "required", "Run by `bash`, or by `sh` where there is none"),
    url: Literal = key("url", "", "For `http`: where the event is posted"),
    headers: Members = key("headers", "none", "For `http`. `$NAME` in a value is filled in if `allowedEnvVars` has it"),
    allowed_env_vars: Texts = key("allowedEnvVars", "none", "The variables that `headers` may use"),
    prompt: Literal = key("prompt", "", "For `prompt`: the question for the session's model. `$ARGUMENTS` stands for the event"),
    continue_on_block: Flag = key("continueOnBlock", "false", "For `prompt`: after a no to a call, the turn goes on"),
    server: Literal = key("server", "", "For `mcp_tool`: the server"),
    tool: Literal = key("tool", "", "For `mcp_tool`: its tool"),
    input: Custom = key("input", "none", "For `mcp_tool`: the arguments, in which `${tool_input.command}` is a field of the event"),
    on_failure: Literal = key("onFailure", "`continue`", "With `block`, a hook that crashes, times out or prints broken JSON blocks"),
    once: Flag = key("once", "false", "In a skill: it runs only the first time"),
    args: Custom = key("args", "none", "A list; with it `command` is a program and no shell is used"),
    timeout: Number = key("timeout", "600; 30 for `UserPromptSubmit`; 5, and at most 10, for `SessionEnd`", "In seconds"),
    condition: Custom = key("if", "always", "Only for calls that fit, such as `Bash(git push *)`, `Edit(*.rs)` or `WebFetch(domain:example.com)`"),
    matcher: Custom = key("matcher", "the group's", "As the group's, for this hook alone"),
    is_async: Flag = key("async", "false", "Nothing waits for it. What it has for the model goes with the next request"),
    async_rewake: Flag = key("asyncRewake", "false", "The same as `async`"),
    status_message: Literal = key("statusMessage", "none", "Shown while it runs"),
} tolerates "shell", "name", "description" }

table! { WebSearch {
    engine: Custom = key("engine", "the first that is set up", "`searxng`, `brave` or `tavily`"),
    searxng_url: Custom = key("searxngUrl", "none", "A SearXNG instance. Its `settings.yml` must list `json` under `search.formats`"),
    brave_api_key: Custom = key("braveApiKey", "none", "A key for the Brave Search API, such as `\"{env:BRAVE_API_KEY}\"`"),
    brave_url: Custom = key("braveUrl", "Brave's", "Another address for that API, such as a gateway"),
    tavily_api_key: Custom = key("tavilyApiKey", "none", "A key for Tavily"),
    tavily_url: Custom = key("tavilyUrl", "Tavily's", "Another address for that API"),
} }

table! { Web {
    port: Whole<0, 65_535> = key("port", "5180", "0 takes a free one"),
    bind: Custom = key("bind", "`127.0.0.1`", "The IP address to listen on, never a name. `0.0.0.0` is every network"),
    self_signed: Flag = key("selfSigned", "false", "Serve HTTPS with a certificate that cxagent makes and keeps"),
    public_url: Custom = key("publicUrl", "none", "The address by which you reach it through a proxy or a DNS name, such as `https://box.example.ts.net`"),
    login: OneOf<crate::web_server::Login> = key("login", "`auto`", "On loopback, `auto` wants the link's token, `always` a password, and `off` nothing. Off loopback it is always a password"),
    users: Members = key("users", "none", "Each name with its password, or the hash that `cxagent web passwd NAME` writes"),
    roots: Texts = key("roots", "the folder that it starts in", "The folders in which, and below which, sessions may start"),
    idle_minutes: Whole<0, 525_600> = key("idleMinutes", "30", "How long a session that you used stays open, with its jobs, after its last page has closed"),
    allow: WebAllow<'a> = key("allow", "", "What a browser or a script may do"),
} }

table! { WebAllow {
    plugins: Flag = key("plugins", "true", "Install, load and remove plugins"),
    open_anywhere: Flag = key("openAnywhere", "false", "Start sessions outside `roots`, and use `/add-dir`"),
    shell: Flag = key("shell", "false", "Run a command directly, as `!command` and `/verify COMMAND` do"),
    config: Flag = key("config", "false", "Change settings, providers, agents, trust, rules and the sandbox"),
} }

table! { Notify {
    url: Custom = key("url", "none", "Where to POST each notification as plain text, such as an ntfy topic"),
} }

table! { Plugin {
    file: Text = key("file", "required", "The library, as `calc.so` or `dir/calc.so`; for a plugin with no library, its sidecar"),
    enabled: Flag = key("enabled", "true", "Load it at start-up. Installing writes `false`"),
    settings: Custom = key("settings", "`{}`", "Given to the plugin as written: `${VAR}` is not filled in"),
    timeout_ms: Whole<1> = key("timeoutMs", "300,000", "How long a call may go without a report before the plugin counts as hung"),
} }

table! { Store {
    name: Text = key("name", "required", "Up to 32 of `a-z`, `0-9` and `-`; not `cxagent`, nor a plugin's name"),
    url: Text = key("url", "required", "A catalog: https, http on `localhost` or `127.0.0.1`, or a file. A marketplace: a folder or a git address. A relative one starts at the config folder"),
} }

/// Every key, with its path.
pub(crate) fn all() -> Vec<(String, &'static Key)> {
    with_paths(Top::KEYS)
}

/// The key at a path such as `limits.toolCalls`.
#[cfg(test)]
pub(super) fn find(path: &str) -> Option<&'static Key> {
    all().into_iter().find(|(own, _)| own == path).map(|(_, key)| key)
}
