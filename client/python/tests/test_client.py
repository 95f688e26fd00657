"""These tests script the faults that a real server does not show on demand. `make interop` uses the real one."""

import asyncio
import math
import threading
import unittest
from collections import deque
from dataclasses import dataclass
from datetime import date
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace
from typing import Any, NamedTuple
from uuid import UUID

from countersign import Client, Refusal, conversation
from countersign.recording import drained, recordable

Step = tuple[int, str] | None  # None hangs up

PENDING = '{"id":"req_1","status":"pending","url":"http://desk/req_1","expires_at":"2999-01-01T00:00:00Z"}'
ALLOWED = 200, '{"decision":"ALLOW","action_id":"act_1"}'
HELD = 200, '{"decision":"REQUIRE_APPROVAL","request":' + PENDING + "}"
APPROVED = 200, '{"id":"req_1","status":"decided","decision":"approved","url":"u"}'
CLAIMED = 200, '{"action_id":"act_1","input":{"tool_name":"pay","arguments":{"account":9007199254740993}}}'


class ClientTest(unittest.TestCase):
    def script(self, *steps: Step, **options: Any) -> Client:
        """A client of a server that answers each request with the next step."""
        self.ran: list[Any] = []
        self.log: list[tuple[str, str]] = []
        log = self.log

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                step = steps[min(len(log), len(steps) - 1)]
                body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
                log.append((self.headers.get("Idempotency-Key", ""), body.decode()))
                if step:
                    self.wfile.write(f"HTTP/1.0 {step[0]} -\r\nLocation: /elsewhere\r\n\r\n{step[1]}".encode())

            do_POST = do_GET

        server = HTTPServer(("127.0.0.1", 0), Handler)
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        self.addCleanup(server.server_close)
        self.addCleanup(server.shutdown)
        return Client(f"http://127.0.0.1:{server.server_port}/", "key\n", **options)

    def tool(self, account: Any) -> Any:
        self.ran.append(account)
        return account

    def pay(self, client: Client, account: Any = 9007199254740993) -> Any:
        return client.run({"session_id": "s"}, "pay", {"account": account}, self.tool)

    def test_a_claim_whose_answer_is_lost_is_repeated_under_its_key(self) -> None:
        self.pay(self.script(HELD, (502, "Bad Gateway"), APPROVED, None, CLAIMED, ALLOWED))
        self.assertEqual(self.ran, [9007199254740993])
        self.assertEqual(self.log[3], self.log[4])
        self.assertNotIn(self.log[3][0], ("", self.log[0][0]))
        self.assertIn('"action_id": "act_1", "response": 9007199254740993', self.log[5][1])

    def test_text_is_sent_as_utf8(self) -> None:
        self.pay(self.script(HELD, APPROVED, CLAIMED, ALLOWED), "café 東京")
        self.assertIn("café 東京", self.log[0][1])
        self.assertIn("café 東京", self.log[2][1])

    def test_nothing_but_a_clear_permission_runs_the_tool(self) -> None:
        scripts: list[list[Step]] = [
            [(200, "<html>")],
            [(200, '{"decision":"MAYBE"}')],
            [(200, '{"decision":"REDACT"}')],
            [(200, '{"decision":"REQUIRE_APPROVAL"}')],
            [(307, ""), ALLOWED],
            [(401, '{"code":"unauthorized"}'), ALLOWED],
            [(503, "{}")],
            [None],
            [HELD, (200, '{"status":"decided","url":"u"}'), CLAIMED],
            [HELD, APPROVED, (200, '{"action_id":"act_1"}')],
        ]
        for steps in scripts:
            with self.subTest(steps), self.assertRaisesRegex(Refusal, "could not be checked"):
                self.pay(self.script(*steps, patience=0.06))
            self.assertEqual(self.ran, [])

    def test_the_model_can_tell_rejected_expired_and_still_waiting_apart(self) -> None:
        for request, words in [
            ('{"status":"decided","decision":"rejected","comment":"Too much.","url":"u"}', r"rejected.*Too much\. The"),
            ('{"status":"expired","decision":"expired","url":"u"}', "expired"),
            (
                '{"status":"decided","decision":"rejected","reason_code":"needs_information","comment":"Why?","url":""}',
                r"has a question: Why\?.*call again",
            ),
            (PENDING, "still waiting.*desk/req_1"),
        ]:
            with self.assertRaisesRegex(Refusal, words):
                self.pay(self.script(HELD, (200, request), max_wait=0))
            self.assertEqual(self.ran, [])

    def test_the_tool_gets_redacted_arguments_and_the_caller_a_redacted_result(self) -> None:
        client = self.script(
            (200, '{"decision":"REDACT","input":{"arguments":{"account":"***"}}}'),
            (200, '{"decision":"REDACT","input":{"response":"gone"}}'),
        )
        self.assertEqual((self.pay(client), self.ran), ("gone", ["***"]))

    def test_policy_sees_the_fields_of_an_object_and_what_a_generator_yields(self) -> None:
        @dataclass
        class Card:
            digits: str

        class Customer:
            def __init__(self) -> None:
                self.cards, self.since, self._link = [Card("4111")], date(2026, 1, 2), object()

        def rows() -> Any:
            yield Customer()

        redacted = 200, '{"decision":"REDACT","input":{"response":["hidden"]}}'
        self.assertEqual(list(self.script(ALLOWED, redacted).run({"session_id": "s"}, "rows", {}, rows)), ["hidden"])
        self.assertIn('"response": [{"cards": [{"digits": "4111"}], "since": "2026-01-02"}]', self.log[1][1])
        self.assertIsInstance(next(self.script(ALLOWED).run({"session_id": "s"}, "rows", {}, rows)), Customer)

    def test_every_usual_shape_of_result_keeps_its_fields(self) -> None:
        class Row(NamedTuple):
            ssn: str

        class Slotted:
            __slots__ = ("_own", "ssn")

            def __init__(self) -> None:
                self.ssn = "1"

            def __str__(self) -> str:
                return "a customer"

        row = {"ssn": "1"}
        for shape in (Row("1"), Slotted(), SimpleNamespace(ssn="1")):
            self.assertEqual(recordable(shape), row)
        for rows in (deque([row]), {7: row}.values(), drained(map(dict, [row]))):
            self.assertEqual(recordable(rows), [row])
        odd: dict[Any, Any] = {"ssn": "1", date(2026, 1, 2): float("nan"), "id": UUID(int=0)}
        odd["self"] = odd
        want = {"ssn": "1", "2026-01-02": "nan", "id": str(UUID(int=0)), "self": "<the dict around this>"}
        self.assertEqual(recordable(odd), want)

    def test_a_redaction_that_changes_nothing_is_none(self) -> None:
        same = 200, '{"decision":"REDACT","input":{"tool_name":"pay","action_id":"act_1","response":[1]}}'
        self.assertEqual(self.pay(self.script(ALLOWED, same), (1,)), (1,))

    def test_only_a_client_that_can_ask_its_user_takes_confirm(self) -> None:
        ask = 200, '{"decision":"CONFIRM","reason":"Sure?","input":{"arguments":{"account":"***"}}}'
        for options, words in [({}, "could not be checked"), ({"confirm": lambda *_: False}, "did not confirm")]:
            with self.assertRaisesRegex(Refusal, words):
                self.pay(self.script(ask, **options))
            self.assertEqual((self.ran, "can_confirm" in self.log[0][1]), ([], bool(options)))
        self.pay(self.script(ask, ALLOWED, confirm=lambda call, reason: reason == "Sure?" and "***" in str(call)))
        self.assertEqual(self.ran, ["***"])

    def test_a_result_that_cannot_be_recorded_is_withheld_and_the_run_is_reported(self) -> None:
        with self.assertRaisesRegex(Refusal, "ran, so do not repeat it"):
            self.pay(self.script(ALLOWED, (413, '{"code":"limit_exceeded","detail":"Too large."}'), ALLOWED))
        self.assertIn("could not be recorded: Too large", self.log[2][1])

    def test_arguments_without_a_json_form_are_never_sent(self) -> None:
        for account in (math.nan, {1, 2}):
            with self.assertRaises(Refusal):
                self.pay(self.script(ALLOWED), account)
            self.assertEqual(self.log, [])

    def test_a_cancelled_wait_claims_nothing(self) -> None:
        client = self.script(HELD, (200, PENDING))

        async def tool() -> None:
            self.ran.append(None)

        with self.assertRaises(TimeoutError):
            asyncio.run(asyncio.wait_for(client.run_async({"session_id": "s"}, "pay", {}, tool), 0.2))
        self.assertEqual((self.ran, [body for _, body in self.log[1:] if body]), ([], []))

    def test_evidence_has_the_opening_request_and_the_latest_turns(self) -> None:
        later = [{"role": "assistant", "content": [{"type": "text", "text": text}]} for text in "1234567"]
        opening, *latest = conversation([{"role": "system", "content": "-"}, {"role": "user", "content": "Hi"}, *later])
        self.assertEqual(opening["content"], "Hi")
        shown = ",".join(turn["title"] + turn["content"] for turn in latest)
        self.assertEqual(shown, "Missing turns,Agent2,Agent3,Agent4,Agent5,Agent6,Agent7")
