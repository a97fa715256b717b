//! The plugin with a real Chromium, on pages that the tests serve on loopback.

#![cfg(unix)]
#![allow(clippy::unwrap_used)]

use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use base64::Engine;
use cxagent_browser::Browser;
use cxagent_plugin_sdk::{Call, Context, Gate, Output, Plugin, Result, Value, json};
use cxagent_testkit::fuzz::Fuzz;
use tempfile::TempDir;

const FORM: &str = r#"<title>Sign up</title><h1>Join <em>us</em></h1>
<p>Read the <a href="/terms">terms</a> first.</p><p hidden>unseen</p>
<form action="/echo">
  <label>Name <input name="name" value="old" required></label>
  <label for="size">Size</label> <select id="size" name="size"><option value="s">Small<option value="l">Large</select>
  <label><input type="checkbox" name="news"> News</label>
  <input type="date" name="day" aria-label="Day">
  <button>Send</button>
</form>
<ul><li>one<li><b>two</b></ul>
<table><tr><th>Plan<th>Price<tr><td>Basic<td>5</table>"#;

/// Serves pages by path. A page that starts with `http` is a redirect, and `/echo` shows its query.
struct Site {
    host: String,
    requests: Arc<Mutex<Vec<String>>>,
}

impl Site {
    fn serving(pages: &[(&str, &str)]) -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let site = Self { host: listener.local_addr().unwrap().to_string(), requests: Arc::default() };
        let pages: Vec<_> = pages.iter().map(|(path, page)| (path.to_string(), page.to_string())).collect();
        let requests = site.requests.clone();
        let serve = move |mut stream: std::net::TcpStream| {
            let head: Vec<_> =
                BufReader::new(&stream).lines().map_while(Result::ok).take_while(|l| !l.is_empty()).collect();
            let path = head.first().and_then(|line| line.split(' ').nth(1)).unwrap_or_default();
            requests.lock().unwrap().push(path.to_owned());
            let (status, body) = match pages.iter().find(|(known, _)| known == path) {
                Some((_, page)) if page.starts_with("http") => (format!("302 Found\r\nLocation: {page}"), ""),
                Some((_, page)) => ("200 OK".into(), page.as_str()),
                None if path.starts_with("/echo") => ("200 OK".into(), path),
                None => ("404 Not Found".into(), "missing"),
            };
            let _ = write!(stream, "HTTP/1.0 {status}\r\nContent-Type: text/html; charset=utf-8\r\n\r\n{body}");
        };
        std::thread::spawn(move || {
            for stream in listener.incoming().flatten() {
                let serve = serve.clone();
                std::thread::spawn(move || serve(stream));
            }
        });
        site
    }

    fn url(&self, path: &str) -> String {
        format!("http://{}{path}", self.host)
    }

    fn requests(&self) -> Vec<String> {
        self.requests.lock().unwrap().clone()
    }
}

struct User {
    plugin: Browser,
    folder: TempDir,
}

impl User {
    fn with(mut settings: Value) -> Self {
        // Whatever goes wrong, the browser can reach loopback only.
        settings["args"] = json!(["--no-proxy-server", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]);
        settings["timeoutSeconds"] = 120.into();
        let folder = tempfile::tempdir().unwrap();
        Self { plugin: Browser::start(Context::new(folder.path(), settings)).unwrap(), folder }
    }

    fn at(url: &str) -> (Self, String) {
        let user = Self::with(json!({}));
        let page = user.call("open", json!({"url": url}));
        (user, page)
    }

    fn output(&self, tool: &str, arguments: Value) -> Result<Output> {
        self.plugin.invoke(&Call::new(format!("browser_{tool}"), arguments).in_directory(self.folder.path()))
    }

    fn call(&self, tool: &str, arguments: Value) -> String {
        self.output(tool, arguments).map_or_else(|error| format!("failed: {error}"), |output| output.content().into())
    }

    fn wait(&self, text: &str) -> String {
        let page = self.call("wait", json!({"text": text, "seconds": 120}));
        assert!(!page.starts_with("failed"), "{page}\n{}", self.call("outline", json!({})));
        page
    }

    /// All that the tools say until `note` is among it. On a busy machine a note may come a call late.
    fn told(&self, mut said: String, note: &str) -> String {
        let until = std::time::Instant::now() + std::time::Duration::from_secs(60);
        while !said.contains(note) && std::time::Instant::now() < until {
            said = self.call("outline", json!({}));
        }
        assert_has(&said, note);
        said
    }

    fn gate(&self, tool: &str, arguments: Value) -> Option<Gate> {
        self.plugin.gate(&format!("browser_{tool}"), &arguments)
    }
}

impl Drop for User {
    fn drop(&mut self) {
        self.plugin.stop().unwrap();
    }
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}

#[test]
fn each_site_asks_once_with_itself_as_the_scope() {
    let user = User::with(json!({"allowSites": ["localhost:3000"]}));
    let scope = |url: &str| user.gate("open", json!({"url": url})).and_then(|gate| gate.scope);
    for (url, site) in [
        ("https://A.test/x?y", "a.test"),
        ("a.test/x.html", "a.test"),
        ("http://localhost:3000@a.test:81/", "a.test:81"),
        ("localhost:3001", "localhost:3001"),
        ("[::1]:80/x", "[::1]"),
        ("index.html", "working-folder.invalid"),
        ("dist/", "working-folder.invalid"),
    ] {
        assert_eq!(scope(url).as_deref(), Some(site), "{url}");
    }
    assert_eq!(scope("http://localhost:3000/x"), None);
    assert_eq!(user.call("allow", json!({"site": "a.test"})), "Pages may now reach a.test.");
    assert_eq!(scope("a.test/other"), None);
    assert!(scope("b.a.test").is_some());
    user.plugin.command("browser", "close").unwrap();
    assert!(scope("a.test").is_some() && scope("localhost:3000").is_none());
}

#[test]
fn any_address_is_refused_or_allows_the_very_site_that_was_asked_about() {
    let user = User::with(json!({"executable": "no-such-browser"}));
    let samples = ["https://me@a.test:81/x?y#z", "localhost:3000", "[::1]/x", "./dist/a b.html"];
    let mut sites = 0;
    Fuzz::new(samples).tokens(&["/", "\\", "@", ":", "://", "..", "%2e", "file:", "#"]).text(|site| {
        let asked = user.gate("allow", json!({"site": site})).map(|gate| gate.scope.unwrap());
        let allowed = user.output("allow", json!({"site": site})).ok().map(|output| output.content().to_owned());
        sites += usize::from(asked.is_some());
        assert_eq!(allowed, asked.map(|site| format!("Pages may now reach {site}.")));
        user.plugin.command("browser", "close").unwrap();
    });
    assert!(sites >= 200, "only {sites} texts were addresses");
}

#[test]
fn what_cannot_be_opened_is_explained_before_a_browser_starts() {
    let user = User::with(json!({"executable": "no-such-browser"}));
    for url in ["", "chrome://version", "javascript:alert(1)", "view-source:http://a.test", "data:text/html,x"] {
        assert_has(&user.call("open", json!({"url": url})), "is not an address");
    }
    for url in ["file:///x.html", "../x.html", "/x.html", "./%2e%2e/x.html"] {
        assert_has(&user.call("open", json!({"url": url})), "Only files in the working folder");
    }
    assert_has(&user.call("click", json!({"id": 1})), "Call browser_open first");
    assert_has(&user.call("open", json!({"url": "x.html"})), "names no-such-browser, which is not there");
    assert_has(&User::with(json!({"executable": "false"})).call("open", json!({"url": "x.html"})), "The browser ended");
}

#[test]
#[ignore = "needs chromium"]
fn a_form_is_read_filled_and_sent() {
    let site = Site::serving(&[("/", FORM)]);
    let (user, page) = User::at(&site.host);
    let outline = r#"# Join us
Read the [1] link "terms" first.
form:
  [2] textbox "Name" = "old" required
  [3] combobox "Size" = "Small" (options: Small, Large)
  [4] checkbox "News"
  [5] Date "Day"
  [6] button "Send"
- one
- two
table:
  | Plan | Price
  | Basic | 5"#;
    assert_eq!(page, format!("\"Sign up\" at {}\n{outline}", site.url("/")));

    assert_has(&user.call("type", json!({"id": 2, "text": "Zoë '\"</x> 9"})), "Zoë");
    assert_has(&user.call("type", json!({"id": 3, "text": "huge"})), "Use one of: Small, Large");
    assert_has(&user.call("type", json!({"id": "3", "text": "large"})), "= \"Large\"");
    assert_has(&user.call("type", json!({"id": 4, "text": "yes"})), "takes no text");
    assert_has(&user.call("click", json!({"id": 4})), "[4] checkbox \"News\" checked");
    assert_has(&user.call("type", json!({"id": 5, "text": "soon"})), "Write it like");
    user.call("type", json!({"id": 5, "text": "2030-01-31"}));

    let picture = user.output("screenshot", json!({"full_page": true})).unwrap();
    let picture =
        base64::prelude::BASE64_STANDARD.decode(picture.field("images").unwrap()[0]["base64"].as_str().unwrap());
    assert!(picture.unwrap().starts_with(b"\xff\xd8"));

    user.call("click", json!({"id": 6}));
    user.wait("/echo?name=Zo%C3%AB+%27%22%3C%2Fx%3E+9&size=l&news=on&day=2030-01-31");
    assert_has(&user.call("click", json!({"id": 6})), "no element 6");

    assert_has(&user.call("open", json!({"url": site.url("/")})), "[8] textbox");
    user.call("type", json!({"id": 8, "text": "x", "submit": true}));
    user.wait("/echo?name=x&");
    assert_has(&user.call("open", json!({"url": site.url("/gone")})), "status 404");
}

#[test]
#[ignore = "needs chromium"]
fn no_click_redirect_script_or_new_tab_reaches_a_site_that_was_not_allowed() {
    let other = Site::serving(&[("/", "<h1>Other</h1>")]);
    let far = other.url("/");
    let page = format!(
        r#"<a href="{far}">link</a> <a href="/away">redirect</a> <button onclick="location = '{far}script'">go</button>
        <button onclick="window.open('{far}tab')">tab</button> <form method="post" action="{far}"><button>post</button></form>
        <img src="{far}image"><iframe src="{far}frame"></iframe>
        <script>fetch('{far}data'); new Worker(URL.createObjectURL(new Blob(["fetch('{far}worker')"])))</script>"#
    );
    let site = Site::serving(&[("/", &page), ("/away", &other.url("/redirected"))]);
    let (user, page) = User::at(&site.host);
    let blocked = format!("Blocked a request to {}. If it is needed, call browser_allow", other.host);
    assert_has(&page, &blocked);

    for (id, path) in [(2, "redirected"), (3, "script"), (4, "tab")] {
        assert_eq!(user.gate("click", json!({"id": id})), None);
        user.told(user.call("click", json!({"id": id})), &format!("call browser_open with {far}{path}"));
    }
    user.told(user.call("click", json!({"text": "post"})), &blocked);
    user.told(user.call("click", json!({"text": "link"})), &format!("call browser_open with {far}"));
    // The gate has not seen this link, so the click allows nothing.
    user.told(user.call("click", json!({"id": 1})), &format!("call browser_open with {far}"));
    assert_has(&user.call("open", json!({"url": site.url("/away")})), "did not open.\nStopped on the way");
    assert_eq!(other.requests(), [""; 0]);

    let page = user.call("outline", json!({"find": "link \"link\""}));
    let id = page.split(['[', ']']).nth(1).unwrap();
    assert_eq!(user.gate("click", json!({"id": id})).unwrap().scope, Some(other.host.clone()));
    user.call("click", json!({"id": id}));
    user.wait("# Other");
}

#[test]
#[ignore = "needs chromium"]
fn third_parties_may_be_let_in_but_never_as_the_page() {
    let other = Site::serving(&[("/lib.js", "document.write('from afar')")]);
    let page =
        format!("<p><script src='{}'></script></p><iframe src='{}'></iframe>", other.url("/lib.js"), other.url("/"));
    let site = Site::serving(&[("/", &page)]);
    assert_has(&User::with(json!({"loadThirdParty": true})).call("open", json!({"url": site.host})), "from afar");
    assert_eq!(other.requests(), ["/lib.js"]);
}

#[test]
#[ignore = "needs chromium"]
fn scripts_dialogs_frames_tabs_and_the_console_work() {
    let page = r#"<div onclick="if (confirm('Sure?')) setTimeout(() => this.textContent = 'Done', 600)">Start</div>
        <iframe srcdoc="<button onclick='this.textContent = `Pressed`'>Inner</button>"></iframe>
        <a href="/long" target="_blank">More</a>
        <p style="position: relative"><button>Under</button><b style="position: absolute; inset: 0">Banner</b></p>
        <script>console.log('hi', 2, {a: 1}, '\ud83d'); onkeydown = e => document.title = e.key + e.shiftKey; boom()</script>"#;
    let long: String = (0..1000).map(|n| format!("<p>paragraph {n}</p>")).collect();
    let site = Site::serving(&[("/", page), ("/long", &long)]);
    let (user, page) = User::at(&site.host);
    assert_has(&page, "iframe:\n  [1] button \"Inner\"");
    assert_has(&page, "Errors in the console: 1");
    let console = user.call("console", json!({}));
    assert_has(&console, "log: hi 2 {a: 1} \u{fffd}\nerror: Uncaught ReferenceError: boom is not defined");
    assert_eq!(user.call("console", json!({})), "No new messages.");

    assert_has(&user.call("press", json!({"key": "shift+escape"})), "\"Escapetrue\" at");
    assert_has(&user.call("press", json!({"key": "Nope"})), "one of: Enter");
    assert_has(&user.call("click", json!({"text": "Start"})), "asked \"Sure?\", and got Cancel");
    assert_has(&user.call("wait", json!({"text": "Done", "seconds": 0})), "\"Done\" is not on the page");
    user.call("click", json!({"text": "Start", "confirm": true}));
    assert_has(&user.call("wait", json!({"text": "Start", "gone": true, "seconds": 120})), "Done");
    assert_has(&user.call("click", json!({"id": 1})), "Pressed");
    assert_has(&user.call("click", json!({"id": 3})), "covered by \"Banner\"");

    user.call("click", json!({"id": 2}));
    assert_has(&user.wait("paragraph 999"), "more lines. Call browser_outline with offset");
    assert!(user.call("outline", json!({"offset": 998})).ends_with("/long\nparagraph 998\nparagraph 999"));
}

#[test]
#[ignore = "needs chromium"]
fn the_working_folders_pages_open_without_its_secrets_and_the_profile_is_fresh() {
    let (user, outside) = (User::with(json!({})), tempfile::NamedTempFile::new().unwrap());
    let write = |name: &str, text: &str| std::fs::write(user.folder.path().join(name), text).unwrap();
    write("my page.html", "<script src=app.js></script>");
    write("app.js", "localStorage.n = +(localStorage.n ?? 0) + 1; document.write('visit ' + localStorage.n)");
    write(".env", "TOKEN=hush");
    std::os::unix::fs::symlink(outside.path(), user.folder.path().join("link.html")).unwrap();
    let open = |url: &str| user.call("open", json!({"url": url}));

    assert_has(&open("my page.html"), "visit 1");
    assert_has(&open(user.folder.path().canonicalize().unwrap().join("my page.html").to_str().unwrap()), "visit 2");
    for url in ["./.env", "link.html", "https://working-folder.invalid/x%2f..%2f.env"] {
        assert_has(&open(url), "No such file, or it is hidden or secret.");
    }
    user.plugin.command("browser", "close").unwrap();
    assert_has(&open("my page.html"), "visit 1");
}

#[test]
#[ignore = "needs chromium"]
fn a_page_stuck_in_a_script_can_be_left() {
    let spin = "<button onclick='r = new XMLHttpRequest(); r.open(`GET`, `/echo`, false); r.send(); for (;;);'>";
    let site = Site::serving(&[("/", spin), ("/calm", "calm")]);
    let (user, _) = User::at(&site.host);
    let call = Call::new("browser_click", json!({"id": 1}));
    std::thread::scope(|scope| {
        let click = scope.spawn(|| user.plugin.invoke(&call));
        while !site.requests().contains(&"/echo".to_owned()) && !click.is_finished() {
            std::thread::sleep(std::time::Duration::from_millis(10));
        }
        call.cancel();
        assert_eq!(click.join().unwrap().unwrap_err().to_string(), "Cancelled.");
    });
    assert_has(&user.call("open", json!({"url": site.url("/calm")})), "\ncalm");
}
