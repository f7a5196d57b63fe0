//! Redirects are followed alike by the built-in client, for http://, and through curl, for https://.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use crate::project::Project;

/// `/STATUS` redirects to a path that is unfit for a request line. Any other echoes the request.
const SERVER: &str = r#"
import http.server, ssl, sys, threading
class Site(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        sent = self.rfile.read(int(self.headers.get("Content-Length", 0))).decode()
        body = f"{self.command} {self.path} {self.headers['Authorization']} [{sent}]".encode()
        self.send_response(int(self.path[1:]) if self.path[1:].isdigit() else 200)
        self.send_header("Location", "300" if self.path == "/300" else "a b/é".encode().decode("latin-1"))
        self.send_header("Content-Length", len(body))
        self.end_headers()
        self.wfile.write(body)
    do_POST = do_GET
plain, secure = (http.server.HTTPServer(("127.0.0.1", 0), Site) for _ in range(2))
context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
context.load_cert_chain("cert", "key")
secure.socket = context.wrap_socket(secure.socket, server_side=True)
for scheme, server in ("http", plain), ("https", secure):
    threading.Thread(target=server.serve_forever, daemon=True).start()
    print(f"{scheme}://ann:plum@127.0.0.1:{server.server_port}", flush=True)
sys.stdin.read()
"#;

#[test]
fn a_redirect_keeps_the_login_and_repeats_a_post_whole_or_not_at_all() {
    let project = Project::local();
    project.sh("openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -subj /CN=site -keyout key -out cert");
    let mut python = Command::new("python3");
    python.args(["-c", SERVER]).current_dir(project.path(""));
    python
        .stdin(Stdio::piped())
        .stdout(Stdio::piped())
        .stderr(Stdio::null());
    let mut server = python.spawn().unwrap();
    let mut sites = BufReader::new(server.stdout.take().unwrap()).lines();
    for _ in ["http", "https"] {
        let site = sites.next().unwrap().unwrap();
        let post = |status: u16| {
            let url = format!("{site}/{status}");
            project
                .run_json(&[
                    "local",
                    "http.query",
                    &url,
                    "method=POST",
                    "data=pear",
                    "verify_ssl=False",
                ])
                .host("local")
        };
        for (status, method, body) in [(302, "GET", ""), (303, "GET", ""), (307, "POST", "pear")] {
            let echo = format!("{method} /a%20b/%C3%A9 Basic YW5uOnBsdW0= [{body}]");
            assert_eq!(post(status)["body"], echo, "{site}/{status}");
        }
        assert_eq!(
            post(300)["error"],
            "the server redirects more than 20 times"
        );
    }
    server.wait().unwrap();
}
