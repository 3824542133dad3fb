//! Vendors' tokens, with no name beside them.

use super::{ALPHANUMERIC, Dice, HEX, leaks, plain};

/// `{a24}` stands for 24 letters and digits; `h` is for hex, `b` for base64, `u` for capitals and `d` for digits.
const TEMPLATES: &str = "ABSK{b120}= bedrock-api-key-YmVkcm9jay5hbWF6b25hd3MuY29t{b200} ops_eyJ{b260} \
    A3-{u6}-{u6}-{u5}-{u5}-{u5}-{u5} A3-{u6}-{u11}-{u5}-{u5}-{u5} {a14}.atlasv1.{a64} sntrys_eyJpYXQiO{b90}=_{b43} \
    sntryu_{h64} glc_{b100}= glsa_{a32}_{h8} eyJrIjoi{a90} https://hooks.slack.com/workflows/T{u10}/A{u10}/{d18}/{a24} \
    https://hooks.slack.com/triggers/E{u10}/{d13}/{h32} xoxe.xoxp-1-{u164} xoxo-{d9}-{d9}-{d9}-{h32} \
    https://acme.webhook.office.com/webhookb2/{h8}-{h4}-{h12}@{h8}-{h4}-{h12}/IncomingWebhook/{h32}/{h8}-{h12} \
    p8e-{a32} LTAI{a20} AKCp{a69} cmVmd{a59} sc_{a12}.{a5}.acc_{a12}.{b60} 4b1d{a38} CLOJARS_{h60} v1.0-{h24}-{h146} \
    dnkey-{u26}-{u52} dor_v1_{h64} dp.pt.{a43} sl.B{a134} duffel_live_{a43} dt0c01.{u24}.{u64} EZAK{a54} EAAC{a120} \
    FLWSECK_TEST-{h32}-X fo1_{a43} fm2_{b120} fio-u-{a64} GR1348941{a20} pat.{a22}.{a24}.{a20} HRKU-AA{a58} \
    api_org_{a34} ico-{a32} s-s4t2ud-{h64} key-{h32} NRAK-{u27} ntn_{d11}{a35} API-{u26} sha256~{a43} pscale_pw_{a43} \
    pnu_{a36} pul-{h40} rdme_{h70} tk-us-{a48} xkeysib-{h64}-{a16} sm_pat_{a16} shippo_live_{h40} shpca_{h32} \
    squ_{h40} sgp_{h16}_{h40} sq0atp-{a22} EAAA{a60} sk_prod_{a24} {d10}:AA{a33} tfp_{a59} hvb.{a140} hvs.{a24} \
    AQVN{a36} access-sandbox-{h8}-{h4}-{h4}-{h4}-{h12} ZXlKaGJHY2lPaU{a100} {a6}_{a29}_mmk \
    {h32}-us21 SK{h32} MTA{a21}.{a6}.{a38} {a11}AAAAAAAAAA{a43} AAAAAAAAAAAAAAAAAAAAAA{a90} \
    MIIEvAIBADANBgkqhkiG9w0BAQEFAASC{b200} MIIEpAIBAAKCAQEA{b200} MC4CAQAwBQYDK2VwBCIEI{b43} \
    b3BlbnNzaC1rZXktdjEAAAAA{b200}";

#[test]
fn a_vendors_token_is_masked_with_no_name_beside_it() {
    let (redactor, mut dice) = (plain(), Dice(0));
    let mut leaked = Vec::new();
    for template in TEMPLATES.split(' ').cycle().take(2000) {
        let mut parts = template.split('{');
        let (mut token, mut randoms) = (parts.next().unwrap().to_owned(), Vec::new());
        for (code, literal) in parts.map(|part| part.split_once('}').unwrap()) {
            let length = code[1..].parse().unwrap();
            let random = match &code[..1] {
                "a" => dice.text(ALPHANUMERIC, length),
                "h" => dice.text(HEX, length),
                "u" => dice.text(&ALPHANUMERIC[26..], length),
                "d" => dice.text(&HEX[..10], length),
                _ => dice.base64(length),
            };
            token.extend([&random, literal]);
            randoms.push(random);
        }
        let redacted = redactor.redact(&format!("got {token} today")).into_owned();
        let is_left = randoms.iter().any(|random| random.len() >= 6 && leaks(random, &redacted));
        leaked.extend((is_left || !redacted.ends_with(" today")).then_some(redacted));
    }
    assert!(leaked.is_empty(), "{leaked:#?}");
}
