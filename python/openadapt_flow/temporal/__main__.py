"""`openadapt-flow-temporal`, also reached as `python -m openadapt_flow.temporal`."""

import argparse
import asyncio
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict


def _parser() -> argparse.ArgumentParser:
    common = argparse.ArgumentParser(add_help=False)
    common.add_argument(
        "--queue", required=True, help="the task queue of the computers that can open the app"
    )
    common.add_argument("--ledger", help="the shared ledger's URL [default: $OPENADAPT_FLOW_LEDGER]")
    common.add_argument(
        "--address",
        default=os.environ.get("TEMPORAL_ADDRESS") or "localhost:7233",
        help="[default: $TEMPORAL_ADDRESS, or localhost:7233]",
    )
    common.add_argument("--namespace", default=os.environ.get("TEMPORAL_NAMESPACE") or "default")
    common.add_argument("--tls", action="store_true", help="$TEMPORAL_API_KEY turns it on too")
    parser = argparse.ArgumentParser(prog="openadapt-flow-temporal")
    verbs = parser.add_subparsers(dest="verb", required=True)
    worker = verbs.add_parser("worker", parents=[common], help="run a queue's requests on this computer")
    worker.add_argument("--bundles", required=True, help="the folder that holds the bundles")
    worker.add_argument("--runs-dir", default="runs")
    worker.add_argument("--approval-mode", choices=["each_item", "problems_only", "not_gated"])
    submit = verbs.add_parser("submit", parents=[common], help="send one request, and wait for its outcome")
    submit.add_argument("bundle", help="the name of its folder in the workers' --bundles")
    submit.add_argument("--request-id", required=True)
    submit.add_argument("--param", action="append", default=[], metavar="NAME=VALUE")
    submit.add_argument("--no-wait", action="store_true", help="print its reference and return")
    return parser


def _params(given: Sequence[str]) -> dict[str, str]:
    params = {name: value for name, equals, value in (it.partition("=") for it in given) if name and equals}
    if len(params) != len(given):
        raise ValueError("each --param must be NAME=VALUE, with a name of its own")
    return params


async def _run(args: argparse.Namespace) -> int:
    from temporalio.service import RPCError

    from . import Fleet

    fleet = await Fleet.connect(
        args.address,
        ledger=args.ledger,
        namespace=args.namespace,
        tls=args.tls,
        api_key=os.environ.get("TEMPORAL_API_KEY") or None,
    )
    if args.verb == "worker":
        logging.basicConfig(level=logging.INFO, format="%(asctime)s %(message)s")
        # It would repeat each failed try, with a traceback.
        logging.getLogger("temporalio.activity").setLevel(logging.ERROR)
        working = asyncio.ensure_future(
            fleet.work(args.queue, args.bundles, runs_dir=args.runs_dir, approval_mode=args.approval_mode)
        )
        with suppress(NotImplementedError):  # Windows has only Ctrl-C.
            asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, working.cancel)
        with suppress(asyncio.CancelledError):
            await working
        return 0
    params = _params(args.param)
    reference = await fleet.submit(args.bundle, params, request_id=args.request_id, queue=args.queue)
    if args.no_wait:
        print(json.dumps({"reference": reference}))
        return 0
    try:
        result = await fleet.result(reference)
    except (RuntimeError, RPCError) as error:
        # Not 2, which would say that nothing was written.
        print(f"the request was sent, and its outcome is not known: {error}", file=sys.stderr)
        return 1
    print(json.dumps({"reference": reference, **asdict(result)}))
    return {"VERIFIED": 0, "REFUSED": 2}.get(result.outcome, 1)


def main(argv: Sequence[str] | None = None) -> int:
    args = _parser().parse_args(argv)
    try:
        from . import Fleet  # noqa: F401
    except ModuleNotFoundError as missing:
        print(f"{args.verb} REFUSED: {missing}", file=sys.stderr)
        return 2
    from temporalio.service import RPCError

    try:
        return asyncio.run(_run(args))
    except RPCError as error:
        print(f"Temporal did not confirm the {args.verb}; it is safe to repeat: {error}", file=sys.stderr)
        return 1
    except (ValueError, RuntimeError, OSError) as error:
        print(f"{args.verb} REFUSED: {error}", file=sys.stderr)
        return 2
    except KeyboardInterrupt:
        return 130


if __name__ == "__main__":
    sys.exit(main())
