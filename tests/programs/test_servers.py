import subprocess
import sys
import threading

import pytest

dspy = pytest.importorskip("dspy")

from scripted import ScriptedServer, make_question, make_reply
from symverify.programs import ChainOfThought, language_model

from symverify import grade
from symverify.cli import main
from symverify.errors import UsageError

API_KEY = "sk-not-for-any-log-0123456789"


def solve_with_lm(lm):
    with dspy.context(lm=lm):
        return ChainOfThought()(question=make_question(6))


@pytest.mark.parametrize(
    "name", ["tiny", "lab/tiny", "llama3:8b", "openai/gpt-oss-20b", "deepseek/x", "anthropic/x", "gemini/x", "xai/x"]
)
def test_server_receives_unmodified_name_and_no_provider_key(name, monkeypatch):
    for provider in ("OPENAI", "DEEPSEEK", "ANTHROPIC", "GEMINI", "XAI"):
        monkeypatch.setenv(f"{provider}_API_KEY", API_KEY)
    with ScriptedServer() as server:
        assert solve_with_lm(language_model(name, server.url)).answer == "42"
    (call,) = server.calls
    assert (call["path"], call["model"], call["temperature"]) == ("/v1/chat/completions", name, 0)
    assert call["key"] == "Bearer none" and API_KEY not in call["headers"]


def capture_request_settings(name, *flags, **server_options):
    with ScriptedServer(**server_options) as server:
        assert (
            main(["solve", make_question(6), "--program=cot", "--model", name, "--api-base", server.url, *flags]) == 0
        )
    fields = ("temperature", "max_tokens", "max_completion_tokens", "reasoning_effort")
    return [{field: call[field] for field in fields if field in call} for call in server.calls]


@pytest.mark.parametrize(
    ("command", "expected_settings"),
    [
        ("tiny", {"temperature": 0, "max_tokens": 3500}),
        ("tiny --temperature=0.3 --max-tokens=50", {"temperature": 0.3, "max_tokens": 50}),
        ("tiny --reasoning-effort=high", {"max_tokens": 32000, "reasoning_effort": "high"}),
        ("qwen3:8b", {"temperature": 0, "max_tokens": 32000}),
        ("qwen3:8b --reasoning-effort=none", {"temperature": 0, "max_tokens": 3500, "reasoning_effort": "none"}),
        ("claude-opus-4-7", {"max_tokens": 32000}),
        ("anthropic/claude-haiku-5-5 --temperature=0.3", {"max_tokens": 32000}),
        ("gpt-5.5 --max-tokens=900", {"max_tokens": 900}),
    ],
)
def test_request_settings_depend_on_model(command, expected_settings):
    assert capture_request_settings(*command.split()) == [expected_settings]


@pytest.mark.parametrize("create_lm", [language_model, dspy.LM])
@pytest.mark.parametrize(
    ("name", "supports_temperature"),
    [
        ("anthropic/claude-opus-4-7", False),
        ("anthropic/claude-sonnet-5", False),
        ("anthropic/claude-haiku-5-5", False),
        ("openai/gpt-6-luna", False),
        ("anthropic/claude-haiku-4-5", True),
        ("openai/gpt-4.1", True),
    ],
)
def test_temperature_is_sent_only_if_supported(create_lm, name, supports_temperature):
    with ScriptedServer(reject=lambda body: "no") as server, pytest.raises(dspy.LMError):
        solve_with_lm(create_lm(name, api_key=API_KEY).copy(api_base=server.url))
    assert ["temperature" in call for call in server.calls] == [supports_temperature]


def test_unsupported_temperature_is_dropped_from_lm_copies():
    with ScriptedServer(lambda chat: "Yes") as server:
        assert language_model("claude-opus-4-7", server.url).copy(temperature=1.0)("Well?") == ["Yes"]
    assert "temperature" not in server.calls[0]


def test_unknown_model_capabilities_are_inferred_from_errors():
    errors_by_field = {
        "temperature": "Unsupported value: 'temperature' does not support 0 with this model.",
        "max_tokens": "'max_tokens' is not supported with this model. Use 'max_completion_tokens' instead.",
    }
    calls = capture_request_settings(
        "new", reject=lambda body: next((message for name, message in errors_by_field.items() if name in body), None)
    )
    assert (len(calls), calls[-1]) == (3, {"max_completion_tokens": 3500})


def test_token_limit_is_raised_then_omitted_for_reasoning_model():
    replies = iter([({"content": None, "reasoning_content": "Let me see"}, "length")])
    calls = capture_request_settings(
        "mine",
        script=lambda chat: next(replies, None) or make_reply(chat),
        reject=lambda body: body.get("max_tokens", 0) > 8000 and "This model's maximum context length is 8192 tokens",
    )
    assert [call.get("max_tokens") for call in calls] == [3500, 32000, None]


@pytest.mark.parametrize(
    "make_message",
    [
        lambda reasoning, text: {"content": text, "reasoning_content": reasoning},
        lambda reasoning, text: {"content": f"<think>{reasoning}</think>\n{text}"},
        lambda reasoning, text: {"content": f"{reasoning}\n</think>\n{text}"},
    ],
)
@pytest.mark.parametrize("visible_text", ["", "Reasoning:\nMultiply the two.\n"])
@pytest.mark.parametrize(("product", "expected_status"), [(42, "unverified"), (48, "refuted")])
def test_hidden_reasoning_is_verified(make_message, visible_text, product, expected_status):
    message = make_message(f"She uses 6 * 7 = {product} plums.", f"{visible_text}Final answer: {product}")
    with ScriptedServer(lambda chat: message) as server:
        solution = solve_with_lm(language_model("tiny", server.url))
    assert (solution.answer, solution.status, solution.report.coverage) == (str(product), expected_status, 1)


def test_server_that_ignores_grammar_is_detected(capsys):
    with ScriptedServer(lambda chat: "It is 42.") as server:
        assert main(["solve", make_question(6), "--constrain", "--model=tiny", "--api-base", server.url]) == 2
    assert "ignored the grammar" in capsys.readouterr().err and server.calls[0]["grammar"].startswith("root ::= def")


def test_models_with_same_name_share_no_cache():
    with (
        ScriptedServer() as correct_server,
        ScriptedServer(lambda chat: make_reply(chat, product=48)) as incorrect_server,
    ):
        assert [
            solve_with_lm(language_model("tiny", server.url)).answer for server in (correct_server, incorrect_server)
        ] == ["42", "48"]


def test_model_name_without_provider_is_rejected():
    with pytest.raises(UsageError, match="model gpt-4o has no known provider"):
        language_model("gpt-4o")


def test_rate_limited_request_is_retried():
    scripted_results = iter([(429, "slow down"), (503, "busy")])
    with ScriptedServer(lambda chat: next(scripted_results, None) or make_reply(chat)) as server:
        assert (solve_with_lm(language_model("tiny", server.url)).answer, len(server.calls)) == ("42", 3)


def test_timeout_prints_one_line_error(capsys):
    released = threading.Event()
    with ScriptedServer(lambda chat: released.wait(30) and "") as server:
        status = main(
            ["solve", make_question(6), "--model=tiny", "--api-base", server.url, "--timeout=1", "--retries=0"]
        )
        released.set()
    error = capsys.readouterr().err
    assert (status, error.count("\n"), "time" in error.lower()) == (2, 1, True)


@pytest.mark.parametrize("reason", ["length", "content_filter", "abort", "error", "repetition", "pause_turn"])
@pytest.mark.parametrize(
    ("message", "adapter"),
    [
        ("Reasoning:\nFirst she washes them.\nFinal answer: 4", None),
        ("Reasoning:\nSo she uses 6 * 7 = 42 plums.\nBut", None),
        ("Reasoning:\nThe answer is \\boxed{42}.\nBut", None),
        ({"content": None, "reasoning_content": "The answer is \\boxed{42}.\nOr"}, None),
        ("[[ ## reasoning ## ]]\n6 * 7 = 42\n[[ ## answer ## ]]\n4", dspy.ChatAdapter()),
    ],
)
def test_truncated_reply_has_no_answer(reason, message, adapter):
    with ScriptedServer(lambda chat: (message, reason)) as server, dspy.context(adapter=adapter):
        solution = solve_with_lm(language_model("tiny", server.url, max_tokens=50))
    assert (solution.answer, solution.truncated, solution.cut_off, len(server.calls)) == (None, True, reason, 1)
    assert solution.status == "unverified" and not grade(solution.response, "42")


@pytest.mark.parametrize(("stop_reason", "expected"), [("end_turn", ("42", "")), ("pause_turn", (None, "pause_turn"))])
def test_anthropics_paused_turn_is_incomplete(stop_reason, expected):
    content = [{"type": "text", "text": "Reasoning:\n6 * 7 = 42\nFinal answer: 42"}]
    body = {"id": "1", "model": "m", "role": "assistant", "content": content, "stop_reason": stop_reason}
    with ScriptedServer(lambda chat: (200, body)) as server:
        solution = solve_with_lm(
            language_model("anthropic/claude-haiku-4-5", api_key=API_KEY).copy(api_base=server.url)
        )
    assert (solution.answer, solution.cut_off) == expected


def test_a_reply_without_choices_is_retried_and_then_raises():
    scripted_results = iter([(200, {"choices": []})] * 2)
    with ScriptedServer(lambda chat: next(scripted_results, None) or make_reply(chat)) as server:
        with pytest.raises(dspy.LMServerError, match="no choices"):
            solve_with_lm(language_model("tiny", server.url, retries=0))
        assert (solve_with_lm(language_model("tiny", server.url)).answer, len(server.calls)) == ("42", 3)


def test_a_choice_without_a_message_is_a_failed_request():
    body = {"choices": [{"index": 0, "message": None, "finish_reason": "stop"}]}
    with ScriptedServer(lambda chat: (200, body)) as server, pytest.raises(dspy.LMServerError, match="no message"):
        solve_with_lm(language_model("tiny", server.url, retries=0))


def test_a_reply_without_choices_is_incomplete_under_any_client():
    with ScriptedServer(lambda chat: (200, {"choices": []})) as server:
        assert solve_with_lm(dspy.LM("groq/tiny", api_key=API_KEY, api_base=server.url, cache=False)).cut_off == "error"


@pytest.mark.parametrize("status", [200, 400, 500])
@pytest.mark.parametrize("body", [{"object": "error", "message": "bad regex", "code": 400}, {"detail": "bad regex"}])
def test_a_flat_error_keeps_its_message(status, body):
    with ScriptedServer(lambda chat: (status, body)) as server, pytest.raises(dspy.LMError, match="bad regex"):
        solve_with_lm(language_model("tiny", server.url, retries=0))


@pytest.mark.parametrize("is_flat", [False, True])
def test_an_overlong_prompt_does_not_change_the_limit_of_later_requests(is_flat):
    message = "The input (9000 tokens) is longer than the model's context length (8192 tokens)."
    errors = iter([(400, {"object": "error", "message": message} if is_flat else message)] * 2)
    with ScriptedServer(lambda chat: next(errors, None) or make_reply(chat)) as server:
        lm = language_model("tiny", server.url)
        with pytest.raises(dspy.LMInvalidRequestError, match="9000 tokens"):
            solve_with_lm(lm)
        assert solve_with_lm(lm).answer == "42"
    assert [call.get("max_tokens") for call in server.calls] == [3500, None, 3500]


def test_answer_before_truncated_line_is_kept():
    with ScriptedServer(lambda chat: ("Reasoning:\n6 * 7 = 42\nFinal answer: 42\nAnd so", "length")) as server:
        solution = solve_with_lm(language_model("tiny", server.url))
    assert (solution.answer, solution.truncated) == ("42", True)


def test_saved_state_never_sends_prompts_to_another_host(tmp_path):
    with ScriptedServer() as original_server, ScriptedServer() as new_server:
        program = ChainOfThought()
        program.set_lm(language_model("tiny", original_server.url, api_key=API_KEY))
        program.save(tmp_path / "state.json")
        loaded = ChainOfThought()
        loaded.load(tmp_path / "state.json")
        assert loaded.get_lm() is None and API_KEY not in (tmp_path / "state.json").read_text()
        with dspy.context(lm=language_model("tiny", new_server.url)):
            loaded(question=make_question(6))
    assert (len(original_server.calls), len(new_server.calls)) == (0, 1)


@pytest.mark.parametrize("status", [400, 401])
def test_api_key_is_redacted_from_logs_and_files(status, tmp_path, monkeypatch, capfd):
    monkeypatch.setenv("MINE", API_KEY)
    monkeypatch.chdir(tmp_path)
    (tmp_path / "p.csv").write_text(f"question,answer\n{make_question(2)},14\n{make_question(3)},21\n")
    with ScriptedServer(
        lambda chat: (status, f"bad key {API_KEY}") if " 3 jars" in chat[-1]["content"] else make_reply(chat)
    ) as server:
        assert main(["eval", "p.csv", "--model=tiny", "--api-base", server.url, "--api-key-env=MINE"]) in (1, 2)
    all_output = "".join(capfd.readouterr()) + "".join(path.read_text() for path in tmp_path.glob("symverify-runs/*"))
    assert (server.calls[0]["key"], "bad key" in all_output, API_KEY in all_output) == (
        f"Bearer {API_KEY}",
        True,
        False,
    )


def test_only_the_named_host_is_contacted(monkeypatch):
    monkeypatch.delenv("LITELLM_LOCAL_MODEL_COST_MAP")
    script = """
import sys
def watch(event, arguments):
    if event == "socket.getaddrinfo" and arguments[0] != "127.0.0.1" or event == "urllib.Request":
        print("CONTACTED", arguments[0])
        raise OSError("stopped before it left")
sys.addaudithook(watch)
from symverify.cli import main
main(sys.argv[1:])
"""
    with ScriptedServer() as server:
        command = [
            sys.executable,
            "-c",
            script,
            "solve",
            make_question(6),
            "--model=openai/gpt-4o",
            "--api-base",
            server.url,
        ]
        output = subprocess.run(command, capture_output=True, text=True).stdout
    assert ("CONTACTED" in output, "Answer: 42 (unverified, with an estimated risk of" in output) == (False, True)
