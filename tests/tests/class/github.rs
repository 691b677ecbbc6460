//! GitHub's API, private repositories, and where the token may go.

use std::time::{Duration, SystemTime};

use e2e::{Value, World, json, on, wait_until};

use crate::fake_github::{Answer, Request, Server, TOKEN, TOKEN_WITHOUT_ACCESS};
use crate::fetching::accepted;
use crate::support::*;

const ORGANISATION: &str = "github: {org: course, prefix: hw}";

fn repository(url: &str, name: &str) -> Value {
    json!({"name": name, "full_name": format!("course/{name}"), "clone_url": format!("{url}/git/{name}")})
}

fn set_up(w: &World, server: &Server, source: &str) {
    enrol(
        w,
        &[("hw-ann", &verdict(2, "1")), ("hw-bo", &verdict(1, "1"))],
    );
    configure(
        w,
        &format!("github_api_url: '{}'", server.url),
        source,
        &[SCRIPT],
    );
}

#[test]
fn an_organisation_is_listed_page_by_page_within_its_rate_limits() {
    on(ONE, |w| {
        let mut count = 0;
        let server = Server::start(move |request, url| {
            count += 1;
            let in_a_second = SystemTime::UNIX_EPOCH.elapsed().unwrap().as_secs() + 1;
            let used_up =
                format!("X-RateLimit-Remaining: 0\r\nX-RateLimit-Reset: {in_a_second}\r\n");
            let next =
                format!("Link: <{url}/organizations/9/repos?page=2>; rel=\"next\"\r\n{used_up}");
            let template = json!({"name": "hw-template", "is_template": true});
            match (count, request.path()) {
                (1, _) => Answer::json(502, "", json!({})),
                (2, _) => Answer::json(429, "Retry-After: 1\r\n", json!({})),
                (_, "/orgs/course/repos") => Answer::json(
                    200,
                    &next,
                    json!([
                        repository(url, "hw-ann"),
                        repository(url, "hw2-cy"),
                        template
                    ]),
                ),
                (4, _) => {
                    Answer::json(403, &used_up, json!({"message": "API rate limit exceeded"}))
                }
                _ => Answer::json(
                    200,
                    "",
                    json!([repository(url, "hw-bo"), repository(url, "hw-gone")]),
                ),
            }
        });
        set_up(w, &server, ORGANISATION);
        class(w).env("GH_PAT", TOKEN).ok();
        assert_eq!(names(w), ["ann", "bo", "gone"]);
        entry(w, "gone").says("error", "not found");

        let requests = server.requests("/org");
        assert_eq!(requests.len(), 5);
        assert!(
            requests.is_sorted_by(|one, next| next.time - one.time >= Duration::from_secs(1)),
            "a request came too soon"
        );
        assert_eq!(requests[0].header("x-github-api-version"), "2022-11-28");
    });
}

/// Two items to a page, and no `Link` header.
fn classroom(request: &Request, url: &str) -> Answer {
    let assignment = |id: u32, slug: &str| json!({"id": id, "slug": slug, "invite_link": format!("https://classroom.invalid/a/code{id}")});
    let clone = |name: &str| format!("{url}/git/{name}");
    let items = match request.path() {
        "/classrooms" => vec![
            json!({"id": 1, "archived": true}),
            json!({"id": 2}),
            json!({"id": 3}),
        ],
        "/classrooms/1/assignments" => vec![assignment(10, "sums")],
        "/classrooms/2/assignments" => vec![],
        "/classrooms/3/assignments" => vec![
            assignment(28, "a"),
            assignment(29, "b"),
            assignment(30, "sums"),
        ],
        "/assignments/30/accepted_assignments" => {
            vec![
                accepted(&["gone"], &clone("hw-gone"), 3),
                // Classroom's count cannot be relied on.
                accepted(&["ann"], &clone("hw-ann"), 0),
                accepted(&["bo", "cy"], &clone("hw-bo"), 1),
            ]
        }
        _ => return Answer::json(410, "", json!({"message": "Gone"})),
    };
    Answer::json(
        200,
        "",
        items
            .chunks(2)
            .nth(request.page() - 1)
            .unwrap_or_default()
            .into(),
    )
}

#[test]
fn a_classroom_assignment_is_found_by_link_slug_or_id() {
    on(ONE, |w| {
        let server = Server::start(classroom);
        set_up(w, &server, "id: 30");
        let run = |source: &str| {
            configure(
                w,
                &format!("github_api_url: '{}', github_pat: {TOKEN}", server.url),
                source,
                &[SCRIPT],
            );
            class(w).run()
        };
        for source in [
            "id: 30",
            "slug: sums, id: 99",
            "invite_link: 'https://classroom.invalid/a/code30/', slug: a",
        ] {
            let done = run(source);
            assert!(
                done.code == 0
                    && done
                        .stdout
                        .contains("ann: Classroom's count of commits is 0"),
                "{done}"
            );
            assert_eq!(names(w), ["ann", "bo, cy", "gone"], "{source}");
            entry(w, "ann").has(json!({"data": {"passed": 2}}));
        }
        assert_eq!(
            server.requests("/git/hw-ann/git-upload-pack").len(),
            4,
            "one clone, and then only a look at the tip"
        );
        assert_eq!(run("slug: missing").code, 2);

        let done = run("id: 99");
        assert!(
            done.code == 1
                && done.stdout.contains("410")
                && done.stdout.contains("classroom_export"),
            "{done}"
        );
        assert_eq!(names(w), ["ann", "bo, cy", "gone"]);
    });
}

#[test]
fn the_variable_wins_over_the_file_and_a_wrong_token_is_not_shown() {
    on(ONE, |w| {
        let server = Server::start(classroom);
        set_up(w, &server, "id: 30");
        let done = class(w).run();
        assert!(
            done.code == 2 && done.stderr.contains("GH_PAT") && server.requests("/").is_empty(),
            "{done}"
        );

        configure(
            w,
            &format!(
                "github_api_url: '{}', github_pat: a_stale_token",
                server.url
            ),
            "id: 30",
            &[SCRIPT],
        );
        let done = class(w).run();
        assert!(
            done.code == 1
                && done.stdout.contains("expired")
                && !format!("{done}").contains("a_stale_token"),
            "{done}"
        );
        assert!(!w.exists("leaderboard.json"));
        class(w).env("GH_PAT", TOKEN).ok();
    });
}

#[test]
fn the_token_reaches_github_and_nothing_else() {
    on(USUAL, |w| {
        let (server, stranger) = (Server::start(classroom), Server::start(classroom));
        let look = "env; cat .git/config /proc/[0-9]*/environ /srv/work/grader-config.yaml; echo";
        enrol(w, &[("ann", &format!("{look}; {}", verdict(2, "")))]);
        w.write(
            "roster.csv",
            format!(
                "name,repository\nann,{}/git/ann\nbo,{}/git/ann\n",
                server.url, stranger.url
            ),
        );
        w.script(
            "staff.sh",
            "#!/bin/sh\nenv; runner --passthrough -- sh go.sh\n",
        );
        let grader = format!("github_api_url: '{}'", server.url);
        configure(
            w,
            &grader,
            &format!("{ROSTER}, preserve_repo_files: true"),
            &[SCRIPT, "{name: staff, test_script_path: staff.sh}"],
        );
        w.write(
            format!("{}/.gitconfig", w.home),
            "[credential]\nhelper = store\n",
        );
        // Notes git's command lines, and each clone's configuration.
        w.script(
            "/opt/spy/git",
            "#!/bin/sh\n{ echo \"$*\"; cat \"$2/config\"; } >>/tmp/git.log 2>&1\nexec /usr/bin/git \"$@\"\n",
        );

        let call = class(w)
            .env("PATH", format!("/opt/spy:{}", w.path))
            .env("GH_PAT", TOKEN);
        let done = call.env("COPY", format!("token {TOKEN}")).ok();
        entry(w, "ann")
            .has(json!({"data": {"passed": 4}}))
            .says("stdout", "PATH=");
        entry(w, "bo").has(json!({"status": "error"}));
        says(&w.read("/tmp/git.log"), "url = http://127.0.0.1");
        assert!(
            !done.stdout.contains(TOKEN) && !done.stderr.contains(TOKEN),
            "{done}"
        );
        assert_eq!(
            w.call_as_root(&["grep", "-rl", TOKEN, "/srv", "/tmp", w.home])
                .run()
                .stdout,
            ""
        );
        let shown: Vec<_> = stranger
            .requests("/")
            .iter()
            .map(|request| request.header("authorization").to_owned())
            .collect();
        assert_eq!(shown, [""]);
    });
}

#[test]
fn a_link_to_another_server_is_not_followed_and_a_refused_token_is_our_fault() {
    on(ONE, |w| {
        let stranger = Server::start(classroom);
        let next = format!(
            "Link: <{}/orgs/course/repos?page=2>; rel=\"next\"\r\n",
            stranger.url
        );
        let server = Server::start(move |_, url| {
            Answer::json(200, &next, json!([repository(url, "hw-ann")]))
        });
        set_up(w, &server, ORGANISATION);
        let done = class(w).env("GH_PAT", TOKEN).run();
        assert!(
            done.code == 1
                && done.stdout.contains("another server")
                && stranger.requests("/").is_empty(),
            "{done}"
        );

        w.write(
            "roster.csv",
            format!("name,repository\nann,{}/git/hw-ann\n", server.url),
        );
        configure(
            w,
            &format!("github_api_url: '{}'", server.url),
            ROSTER,
            &[SCRIPT],
        );
        let done = class(w).env("GH_PAT", "an_expired_token").run();
        assert!(
            done.code == 1 && done.stdout.contains("no repository could be reached"),
            "{done}"
        );
    });
}

#[test]
fn a_token_that_may_see_no_repository_is_our_fault() {
    on(ONE, |w| {
        let server = Server::start(classroom);
        set_up(w, &server, ROSTER);
        let rows = ["ann", "gone"].map(|name| format!("{name},{}/git/hw-{name}\n", server.url));
        w.write("roster.csv", format!("name,repository\n{}", rows.concat()));
        let done = class(w).env("GH_PAT", TOKEN).ok();
        says(&done.stdout, "Submissions that could not be fetched (1)");

        for token in [TOKEN_WITHOUT_ACCESS, ""] {
            let done = class(w).env("GH_PAT", token).run();
            assert!(done.code == 1 && done.stdout.contains("GH_PAT"), "{done}");
            entry(w, "ann").has(json!({"data": {"passed": 2}}));
        }
        for source in ["id: 30", ORGANISATION] {
            configure(
                w,
                &format!("github_api_url: '{}'", server.url),
                source,
                &[SCRIPT],
            );
            let done = class(w).env("GH_PAT", TOKEN_WITHOUT_ACCESS).run();
            assert!(
                done.code == 1 && done.stdout.contains("the token"),
                "{done}"
            );
        }
    });
}

#[test]
fn a_server_may_be_signed_by_an_authority_that_the_machine_trusts() {
    on(ONE, |w| {
        let server = Server::start(|_, _| {
            Answer::json(
                200,
                "",
                json!([{"name": "hw-ann", "clone_url": "/srv/repos/hw-ann"}]),
            )
        });
        set_up(w, &server, ORGANISATION);
        w.sh("new='openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -config /dev/null'
              $new -keyout campus.key -out campus.pem -subj /CN=Campus -addext basicConstraints=CA:TRUE &&
              $new -keyout key -out cert -subj /CN=GitHub -addext subjectAltName=IP:127.0.0.1 -CA campus.pem -CAkey campus.key")
            .ok();
        let port = server.url.rsplit(':').next().unwrap();
        let _front = w
            .call(&["python3", "-c", include_str!("tls_front.py"), port])
            .spawn();
        wait_until("it listens", || w.exists("port"));
        let address = format!("github_api_url: 'https://127.0.0.1:{}'", w.read("port"));
        configure(w, &address, ORGANISATION, &[SCRIPT]);

        let done = class(w).env("GH_PAT", TOKEN).run();
        assert!(
            done.code == 1
                && done.stdout.contains("SSL_CERT_FILE")
                && server.requests("/").is_empty(),
            "{done}"
        );
        for variable in ["SSL_CERT_FILE", "GIT_SSL_CAINFO"] {
            class(w)
                .env("GH_PAT", TOKEN)
                .env(variable, "/srv/work/campus.pem")
                .ok();
            assert_eq!(names(w), ["ann"]);
        }
    });
}
