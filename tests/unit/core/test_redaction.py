import pytest

from helpers.core.redaction import redact, redact_data

# Made up, and joined here so that no scanner takes this file for a leak.
NOISE = "Zq4Xv9Lm2Rt7Bn5Kp8Wc3Hd6Jf1Gs0YaEuIo"
KEY_BLOCK = "-----BEGIN RSA " + f"PRIVATE KEY-----\n{NOISE}\n{NOISE}\nAb==\n-----END RSA PRIVATE KEY-----"


@pytest.mark.parametrize(
    ("before", "secret", "after"),
    [
        *[
            ("use ", prefix + NOISE, " here")
            for prefix in ("sk-", "sk-ant-api03-", "ghp_", "hf_", "xoxb-", "AIza")
        ],
        ("密钥是", "sk-" + NOISE, "。"),
        ("line\\n", "ghp_" + NOISE, "\\nnext"),
        ("id ", "AKIA" + "Q4XV9LM2RT7BN5KP", "."),
        ("jwt ", f"eyJ{NOISE}.eyJ{NOISE}.{NOISE}", " end"),
        ("Authorization: Bearer ", NOISE, "\n"),
        ("postgres://app:", "hunter2", "@db:5432/main"),
        ("DB_PASSWORD=", "hunter2!", "\nDB_PORT=5432"),
        ('{"password": "', "swordfish", '"}'),
        ('{\\"api_key\\": \\"', NOISE, '\\"}'),
        ('password: "', "Tr0ub4dor&3xyz", '"'),
        ('password = "', "correct horse battery staple", '"'),
        ('password="', "$uperS3cret!", '"'),
        ("'password' => '", "swordfish", "',"),
        ('password: str = "', "swordfish", '"'),
        ("**Password:** ", "Xk9pLm2qq7", ""),
        ("curl -u admin:", "hunter2", " https://example.com"),
        ("curl -s https://example.com --user 'admin:", "hunter2", "' -o out"),
        ("curl -su admin:", "hunter2", " https://example.com"),
        ("curl https://example.com \\\n  -u admin:", "hunter2", " \\\n  -o out"),
        ("curl https://example.com \\\r\n\t-u admin:", "hunter2", ""),
        ('curl -u "admin:', "Horse battery staple", '" https://example.com'),
        ("curl -u admin:'", "horse battery staple", "' https://example.com"),
        ("mysql --password ", "hunter22", " main"),
        ("postgres://u:", "p@ss1word", "@host/db"),
        ("Authorization: Token ", NOISE, ""),
        ("AWS_SECRET_ACCESS_KEY=", "/" + NOISE, ""),
        ("SECRET_KEY_BASE=", NOISE, ""),
        *[("DB_PASS=", value, "\n") for value in ("hunter_2024", "SuperSecretPass", "Xk9#p;Lm2$qq")],
        ("DB_PWD=", "S3cr3tPass99", ""),
        ('db_pass = "', "swordfish", '"'),
        ("Authorization: Basic ", "dXNlcjpwYXNzd29yZA==", ""),
        ("my password is ", "hunter22", " since May"),
        ("https://x.test/?token=", NOISE, "&page=2"),
        ("key:\n", KEY_BLOCK, "\nThe rest stays."),
        ("", KEY_BLOCK.replace("\n", "\\n"), ""),
        ("", KEY_BLOCK.partition("\nAb")[0], "\nThe rest stays."),
    ],
)
def test_a_credential_goes_and_its_surroundings_stay(before, secret, after):
    assert redact(before + secret + after) == (f"{before}[redacted]{after}", 1)
    assert redact(f"{before}[redacted]{after}").found == 0


@pytest.mark.parametrize(
    "text",
    [
        "The password is stored in the vault, and the token is refreshed hourly.",
        "commit 9fceb02d0ae598e95dc970b74767f19372d61af8, sha256: " + "ab12" * 16,
        "request 123e4567-e89b-12d3-a456-426614174000 failed",
        'api_key = os.environ["OPENAI_API_KEY"]',
        "token = tokenizer.encode(text); secret = settings.oauth2_secret",
        "connect(password=md5_digest, max_tokens=100000)",
        "password: ${DB_PASSWORD}\ntoken: <your-token-123456>\nsecret: /run/secrets/db1_password",
        "Authorization: Bearer YOUR_ACCESS_TOKEN",
        "Use bearer authentication. Bearer Authentication is used. Send Bearer YOUR-TOKEN-HERE.",
        "It uses bearer tokens/cookies. Use Bearer authentication/authorization, or Bearer YOUR_API_TOKEN_1",
        'first_pass = "tokenize"; OLD_PWD=/home/app. The password is 12-characters long.',
        "The password is SHA256-hashed before storage. The password is base64-encoded.",
        '{"password": "string"}, {"password": "Password must be 8 chars"}',
        "password = newPassword1; token = oauth2AccessToken; connect(PASSWORD=settings.db_password)",
        "page_token=550e8400-e29b-41d4-a716-446655440000. Last reset of password: 2024-03-01",
        "https://example.com:8080?email=a@b.com and postgres://user:password@host",
        "See sk-learn-compatible-estimators-guide and task-4fT9aaaaaaaaaaaaaaaaaaaaaa.",
        "postgres://app:§§secret(DB)@db/main, http://localhost:8080/a@b and git@example.com:team/repo.git",
        "curl -u user:password https://example.com, curl -u me:$TOKEN x.org && docker run -u 1000:1000 app",
        'curl -u "$KEY:" https://example.com lists charges, as does curl -u $KEY: "https://example.com"',
        "A key file starts with -----BEGIN " + "PRIVATE KEY----- and is kept offline.",
        "Пароль хранится в сейфе. パスワードは金庫にあります。",
    ],
)
def test_ordinary_text_is_unchanged(text):
    assert redact(text) == (text, 0)


def test_the_hosts_secrets_become_placeholders_once():
    secrets = {"SHORT": "abc", "WORD": "secret", "LONG": "secret-sauce"}
    once = redact("abc secret-sauce secret", secrets)
    assert once == ("abc §§secret(LONG) §§secret(WORD)", 2)
    assert redact(once.text, secrets) == (once.text, 0)


def test_data_is_redacted_at_every_depth():
    data = {"tags": ["ok", "sk-" + NOISE], "db": {"password": 12345678, "port": 5432}, "token_count": "12"}
    clean = {
        "tags": ["ok", "[redacted]"],
        "db": {"password": "[redacted]", "port": 5432},
        "token_count": "12",
    }
    assert redact_data(data) == (clean, 2)
