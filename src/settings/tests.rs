use std::fmt::Write;

use super::*;
use crate::error::ErrorKind;
use crate::select::settings::SelectorSettings;

fn variables(list: &[(&str, &str)]) -> Vec<(String, String)> {
    list.iter().map(|&(name, value)| (name.into(), value.into())).collect()
}

fn parse(text: &str) -> Settings {
    Settings::parse(Some(text), []).unwrap_or_else(|error| panic!("{text:?}: {error}"))
}

fn spelled_out(settings: &Settings) -> String {
    settings.list().map(|(row, value, _)| format!("{}={value} ", row.name)).collect()
}

#[test]
fn case_quotes_and_blanks_are_ignored() {
    let wanted = parse("exchange=direct,sparse buffer_size=65536 report=on");
    assert!(
        wanted.report && wanted.exchange.allows("sparse") && !wanted.exchange.allows("by_node")
    );
    for text in [
        "EXCHANGE = Direct , SPARSE;Buffer_Size= 64k ;; report =TRUE;",
        "exchange=\"direct, sparse\" buffer_size='64 KiB' 'report=yes'",
        "\texchange=“direct,sparse”\nbuffer_size = 64 KB\r\nreport=1\n",
        "exchange=direct,sparse, buffer_size=1,buffer_size=0.0625m, report=on",
    ] {
        assert_eq!(parse(text), wanted, "{text:?}");
    }
    assert_eq!(parse(" ; "), Settings::default());
}

#[test]
fn a_path_keeps_its_capitals_and_blanks() {
    for (text, path) in [
        ("TRACE = My  Runs/a,b.json report=on", "My  Runs/a,b.json"),
        ("report=on, trace=\"N=8; it's Big.json\"; verbose=1", "N=8; it's Big.json"),
        ("'trace=Run.json report=on'", "Run.json"),
        ("trace=“Run 1.json” report=on\r\n", "Run 1.json"),
    ] {
        let settings = parse(text);
        assert_eq!((settings.trace.as_deref(), settings.report), (Some(path), true), "{text:?}");
    }
    for value in ["N=8; It's.json", " \"N=8; It's.json\"\r"] {
        let settings = Settings::parse(None, variables(&[("PST_TRACE", value)])).unwrap();
        assert_eq!(settings.trace.as_deref(), Some("N=8; It's.json"));
    }
    assert_eq!(parse("trace=OFF").trace, None);
    assert!(Settings::parse(Some("trace=on"), []).is_err());
}

#[test]
fn sizes_and_times_take_units() {
    for (text, bytes) in [
        ("0", 0),
        ("64K", 64 << 10),
        ("1.5g", 3 << 29),
        ("512MB", 512 << 20),
        ("2GiB", 2 << 30),
        ("1e6", 1_000_000),
        ("4294967297 bytes", (1 << 32) + 1),
    ] {
        assert_eq!(parse(&format!("buffer_size={text}")).buffer_size, bytes);
    }
    for (text, milliseconds) in
        [("0.25", 250), ("250ms", 250), ("2 min", 120_000), ("1e1s", 10_000)]
    {
        let wanted = Duration::from_millis(milliseconds);
        assert_eq!(parse(&format!("timeout={text}")).timeout, Some(wanted));
    }
    assert_eq!(parse("stall_report=0").stall_report, None);
    assert_eq!(parse("stall_report=Never").stall_report, None);
}

#[test]
fn an_error_names_the_fault_and_the_way_out() {
    for (text, wanted) in [
        ("exchange=spars", "\"spars\"; the choices are direct, sparse, neighbors, by_node"),
        ("transport=^tcp", "\"tcp\"; the choices are shm, mpi"),
        ("transport=^shm,mpi", "leaves at least one of shm, mpi"),
        ("transport=mpi,^shm", "or ^a,b to exclude them; the choices are shm, mpi"),
        ("transport= verbose=5", "transport is \"\""),
        ("transprot=mpi", "\"transprot\" is not a setting (did you mean transport?)"),
        ("colour=red", "\"colour\" is not a setting; the choices are transport, exchange,"),
        ("transport_tcp_priority=1", "names \"tcp\"; the choices are shm, mpi"),
        ("transport_mpi_priority=high", "is \"high\"; it takes a whole number"),
        ("report", "\"report\" has no value"),
        ("verbose=5 report", "verbose is \"5 report\""),
        ("=5", "an = with no name"),
        ("buffer_size=-1", "is \"-1\"; it takes a size"),
        ("buffer_size=1.5", "is \"1.5\""),
        ("buffer_size=1,024", "is \"1,024\""),
        ("buffer_size=64Q", "is \"64q\""),
        ("buffer_size=1e30", "up to 128T"),
        ("max_buffer=0", "it takes none or"),
        ("timeout=nan", "it takes never, or seconds"),
        ("ranks_per_node=0", "a whole number from 1"),
        ("io_rank=4294967296", "from 0 to 2147483647"),
        ("report=maybe", "on or off"),
    ] {
        let error = Settings::parse(Some(text), []).expect_err(text);
        assert_eq!(error.kind(), ErrorKind::Setting);
        assert!(error.to_string().contains(wanted), "{text}: {error}");
    }
}

#[test]
fn the_environment_overrides_the_text_and_each_origin_is_kept() {
    let environment = variables(&[("PST_VERBOSE", " '7' "), ("PST_IO_RANK", ""), ("VERBOSE", "9")]);
    let settings = Settings::parse(Some("verbose=1 io_rank=2"), environment).unwrap();
    assert_eq!((settings.verbose, settings.io_rank), (7, 2));
    let origin = |name| settings.list().find(|(row, ..)| row.name == name).unwrap().2.to_string();
    assert_eq!(origin("verbose"), "environment (PST_VERBOSE)");
    assert_eq!(origin("io_rank"), "settings string");
    assert_eq!(origin("timeout"), "default");
    assert_eq!(
        Settings::parse(None, variables(&[("PST_EXCHANGE", "spars")])).unwrap_err().to_string(),
        "PST_EXCHANGE names \"spars\"; the choices are direct, sparse, neighbors, by_node"
    );
}

#[test]
fn a_mistyped_variable_is_an_error_and_a_strangers_a_warning() {
    for typo in ["PST_TRANSPROT", "PST_TIME_OUT", "PST_BUFFERSIZE", "PST_EXCHANGE_RING_PRIORITY"] {
        let error = Settings::parse(None, variables(&[(typo, "1")])).unwrap_err();
        assert!(error.to_string().contains(typo), "{error}");
    }
    for stranger in ["PST_HOME", "PST_TIMEZONE", "PST_REPO", "PST_"] {
        let settings = Settings::parse(None, variables(&[(stranger, "1")])).unwrap();
        assert!(settings.warning().unwrap().contains(stranger));
    }
    let for_a_selector = variables(&[("PST_SELECT_MAPPER", "block")]);
    assert_eq!(Settings::parse(None, for_a_selector).unwrap().warning(), None);
}

#[test]
fn ranks_agree_when_their_settings_mean_the_same() {
    assert_eq!(parse("transport=^shm verbose=5").agreed(), parse("transport=MPI").agreed());
    assert_eq!(parse("transport=mpi,shm").agreed(), Settings::default().agreed());
    for text in ["exchange=direct", "exchange_by_node_priority=1", "io_rank=1", "ranks_per_node=2"]
    {
        assert_ne!(parse(text).agreed(), Settings::default().agreed(), "{text}");
    }
}

#[test]
fn every_component_has_a_priority_setting() {
    for name in TRANSPORTS {
        assert_eq!(
            parse(&format!("transport_{name}_priority=-3")).transport.priority(name),
            Some(-3)
        );
    }
    for name in EXCHANGES {
        assert_eq!(parse(&format!("exchange_{name}_priority=+3")).exchange.priority(name), Some(3));
    }
}

#[test]
fn a_setting_is_given_even_at_its_default_value() {
    assert!(parse("stall_report=60").is_given("stall_report"));
    assert!(!parse("timeout=60").is_given("stall_report"));
}

/// Random text, biased towards what is nearly right.
fn random_text(random: &mut fastrand::Rng) -> String {
    const VALUES: &str = "shm mpi ^shm sparse,by_node auto 0 1 7 -1 2.5 1e6 1e308 1e-320 64K 1.5g \
                          128T 99999999999999999999 250ms 9e9h on off never none inf nan";
    const NOISE: [&str; 14] =
        ["=", ",", ";", " ", "^", "\"", "'", "\n", "\0", "µ", "İ", "ß", "e", "."];
    let values: Vec<_> = VALUES.split(' ').collect();
    let mut pieces = Vec::new();
    for _ in 0..random.usize(1..4) {
        pieces.extend([
            random.choice(TABLE).unwrap().name,
            "=",
            random.choice(&values).unwrap(),
            " ",
        ]);
    }
    for _ in 0..random.usize(0..4) {
        let (place, noise) = (random.usize(..pieces.len()), random.choice(NOISE).unwrap());
        if random.bool() { pieces.insert(place, noise) } else { pieces[place] = noise }
    }
    pieces.concat()
}

#[test]
fn any_text_is_refused_or_reads_back_as_it_is_shown() {
    let mut accepted = 0;
    for seed in 0..20_000 {
        let text = random_text(&mut fastrand::Rng::with_seed(seed));
        let (name, value) = text.split_once('=').unwrap_or_default();
        let variable = || [(format!("PST_{name}"), value.to_owned())];
        let outcomes = std::panic::catch_unwind(|| {
            let _ = SelectorSettings::parse("transport", &text, variable());
            [Settings::parse(Some(&text), []), Settings::parse(None, variable())]
        });
        for outcome in outcomes.unwrap_or_else(|_| panic!("seed {seed}: {text:?}")) {
            match outcome {
                Ok(settings) => {
                    let shown = spelled_out(&settings);
                    assert_eq!(spelled_out(&parse(&shown)), shown, "seed {seed}: {text:?}");
                    accepted += usize::from(settings.origins.contains(&Origin::Text));
                }
                Err(error) => assert_eq!(error.kind(), ErrorKind::Setting, "seed {seed}: {text:?}"),
            }
        }
    }
    assert!(accepted > 500, "only {accepted} texts got past the syntax");
}

#[test]
fn the_manual_holds_the_current_table() {
    let mut table =
        "| setting | default | same on all ranks | meaning |\n|---|---|---|---|\n".to_owned();
    for (row, default, _) in Settings::default().list() {
        let agreed = if row.agreed { "yes" } else { "" };
        writeln!(table, "| `{}` | `{default}` | {agreed} | {} |", row.name, row.meaning).unwrap();
    }
    let page = include_str!("../../docs/settings.md");
    assert!(page.contains(&format!("\n\n{table}\n")), "docs/settings.md should hold:\n\n{table}");
}
