using System.Collections.Concurrent;
using System.Text.Json.Nodes;
using OpenAdapt.Flow;
using static Program;

/// <summary>A host with a store of its own.</summary>
internal sealed class Checks
{
    private static readonly JsonNode Verify = JsonNode.Parse("""
        {"effects": [{"kind": "record_written", "count_new_only": true, "timeout_s": 0.2,
          "match": {"member": {"param": "member"}, "note": {"param": "note"}}}]}
        """)!;

    private static readonly IOException Mine = new("the app's own error");
    private readonly Engine engine = new(new() { StateDir = "state" });
    private readonly ConcurrentQueue<object> rows = new();

    private FlowHost Host => new() { Approve = Yes, Source = new Source("notes", rows.ToArray) };

    internal static async Task<string> RunAsync(string[] words)
    {
        var app = new Checks();
        await (words[0] switch
        {
            "text" => app.Text(),
            "closed" => app.Closed(),
            "callbacks" => app.Callbacks(),
            "failed-write" => app.FailedWrite(),
            "cancel" => app.Cancel(),
            "screen" => app.Screen(),
            "threads" => app.Threads(),
            "receipt" => app.Receipt(),
            "person" => app.Person(words[1]),
            "run" => app.RunBundle(words[1], Claim(words[2..])),
            _ => throw new ArgumentException("unknown check"),
        });
        return "passed";
    }

    private static void Expect(bool holds, object? found)
    {
        if (!holds)
        {
            throw new InvalidOperationException($"unexpected: {found}");
        }
    }

    private static async Task<T> Throws<T>(Func<Task> body) where T : Exception
    {
        try
        {
            await body();
        }
        catch (T error)
        {
            return error;
        }
        throw new InvalidOperationException($"no {typeof(T).Name}");
    }

    /// <summary>The saving of one note, whose text is also its id.</summary>
    private GuardOptions Note(string note = "note-0001") => new()
    {
        Verify = Verify,
        Task = new GuardTask(note, Map(("member", "K-1")), Map(("note", note))),
        ScreenText = () => Task.FromResult("Patient K-1"),
        Host = Host,
    };

    private Task Write(string note = "note-0001")
    {
        rows.Enqueue(new { id = rows.Count, member = "K-1", note });
        return Task.CompletedTask;
    }

    private async Task<FlowException> Refuses(GuardOptions options, string code)
    {
        var error = await Throws<FlowException>(() => engine.GuardedSaveAsync(options, () => Write()));
        Expect(error.Code == code, error);
        return error;
    }

    private async Task Text()
    {
        await Refuses(Note("note-0001\ud83e"), "invalid_utf8");
        await Refuses(Note("note-0001\0"), "invalid_input");
        await Refuses(Note() with { Verify = new JsonObject { ["effects"] = new JsonArray("\ud83e") } }, "invalid_utf8");
        await Refuses(Note() with { Verify = Map(("\ud83e", "")) }, "invalid_utf8");
        await Refuses(Note() with { Host = new() { Source = new Source("notes\0other", rows.ToArray) } }, "invalid_input");
        var loop = new Dictionary<string, object>();
        loop["self"] = loop;
        await Refuses(Note() with { Verify = loop }, "invalid_json");
        rows.Enqueue(new { id = 0, note = "\ud83e" });
        await Refuses(Note(), "callback_failed");
        rows.Clear();
        rows.Enqueue(new { id = 0, member = DBNull.Value, note = "old\0 \uFFFD 🩹" });
        await engine.GuardedSaveAsync(Note(), () => Write());
    }

    private async Task Closed()
    {
        Guard? guard = null;
        Task<bool> Close(Proposal proposal, CancellationToken token)
        {
            guard?.Dispose();
            GC.Collect();
            GC.WaitForPendingFinalizers();
            return Task.FromResult(true);
        }
        guard = await engine.BeginAsync(Note() with { Host = Host with { Approve = Close } });
        var early = await Throws<FlowException>(() => guard.ConfirmAsync());
        Expect(early.Status == Status.WrongState, early);
        await Throws<ObjectDisposedException>(() => guard.CommitAsync());
        guard.Dispose();
        await engine.GuardedSaveAsync(Note() with { Host = Host with { Approve = Close } }, () =>
        {
            engine.Dispose();
            return Write();
        });
        await Throws<ObjectDisposedException>(() => engine.BeginAsync(Note("note-0002")));
    }

    private async Task Callbacks()
    {
        FlowHost[] failing = [Host with { Approve = (_, _) => throw Mine }, Host with { Source = new Source("notes", () => throw Mine) }];
        foreach (var host in failing)
        {
            var error = await Refuses(Note() with { Host = host }, "callback_failed");
            Expect(error.InnerException == Mine, error);
        }
        await Refuses(Note() with { Host = Host with { Approve = (_, _) => null! } }, "callback_failed");
        await Refuses(Note() with { Host = Host with { Approve = (_, _) => Task.FromResult(false) } }, "declined");
        await engine.GuardedSaveAsync(Note() with { ApprovalMode = ApprovalMode.NotGated, Host = failing[0] }, () => Write());
    }

    private async Task FailedWrite()
    {
        var verdict = await engine.GuardedSaveAsync(Note(), async () =>
        {
            await Write();
            throw Mine;
        });
        Expect(verdict.Outcome == Outcome.Verified && verdict.WriteError == Mine, verdict);

        var doubt = await Throws<NotVerifiedException>(
            () => engine.GuardedSaveAsync(Note("note-0002"), () => throw new OperationCanceledException()));
        Expect(doubt.Verdict.Outcome == Outcome.ReconciliationRequired && !engine.TaskStatus("note-0002").IdIsFree, doubt);
        await Write("note-0002");
        verdict = await engine.ReconcileAsync(Note("note-0002"));
        Expect(verdict.Outcome == Outcome.Verified, verdict);

        using (var lost = await engine.BeginAsync(Note("note-0003")))
        {
            await lost.CommitAsync();
            await Write("note-0003");
        }
        using var guard = await engine.ResumeAsync(Note("note-0003"));
        await Throws<FlowException>(() => guard.CommitAsync());
        verdict = await guard.ConfirmAsync();
        Expect(verdict.Outcome == Outcome.Verified, verdict);
    }

    /// <summary>Cancels during each read in turn. Once one is late enough for the write, the verdict must come.</summary>
    private async Task Cancel()
    {
        for (var turn = 1; ; turn++)
        {
            using var stop = new CancellationTokenSource();
            var reads = 0;
            var source = new Source("notes", () =>
            {
                if (++reads == turn)
                {
                    stop.Cancel();
                }
                return rows.ToArray();
            });
            try
            {
                var verdict = await engine.GuardedSaveAsync(Note() with { Host = Host with { Source = source } }, () => Write(), stop.Token);
                Expect(turn > 1 && stop.IsCancellationRequested && rows.Count == 1, verdict);
                return;
            }
            catch (OperationCanceledException)
            {
                Expect(rows.IsEmpty, turn);
            }
        }
    }

    private async Task Screen()
    {
        foreach (var (later, code) in new[] { ("Patient K-2", "identity_mismatch"), (null!, "identity_unreadable") })
        {
            var screen = "Patient K-1";
            Task<bool> Wander(Proposal proposal, CancellationToken token)
            {
                screen = later;
                return Task.FromResult(true);
            }
            await Refuses(Note() with { ScreenText = () => Task.FromResult(screen), Host = Host with { Approve = Wander } }, code);
        }
        await Refuses(Note() with { ScreenText = null }, "null_argument");
        Expect(rows.IsEmpty, rows.Count);
    }

    private async Task Threads()
    {
        var saves = Enumerable.Range(0, 16).Select(_ => engine.GuardedSaveAsync(Note(), () => Write())).ToList();
        await Throws<FlowException>(() => Task.WhenAll(saves));
        Expect(rows.Count == 1 && saves.Count(save => save.IsCompletedSuccessfully) == 1, rows.Count);
    }

    private async Task Receipt()
    {
        var values = Map(("member", "K-1"), ("note", "seen"));
        var baseline = await Verifier.CaptureBaselineAsync(new() { Verify = Verify, Params = values, Out = "before.json", Host = Host });
        await Write("seen");
        var found = await Verifier.VerifyRunAsync(new()
        {
            Verify = Verify,
            Params = values,
            Baseline = baseline.Path,
            Out = "out",
            RunRecord = new { executor_kind = "script" },
            AuthorizationRef = "ticket-4711",
            Host = Host,
        });
        Expect(found.Outcome == Outcome.Verified && found.WriteIsRight == true, found);
        var check = Verifier.CheckReceipt(new() { Receipt = found.ReceiptPath!, Keys = "keys.json" });
        Expect(check.Ok && check.Outcome == Outcome.Verified, check);
    }

    private async Task Person(string command)
    {
        var options = Note() with
        {
            Host = Host with { Approve = null },
            ScreenshotPng = () => Task.FromResult(Convert.FromHexString("89504E470D0A1A0A")),
        };
        await Refuses(options with { ApprovalWait = TimeSpan.FromMilliseconds(1) }, "approval_wait_timed_out");
        options = options with
        {
            OnRequest = pending => Output(
                command, "item-approval", "approve", pending.RunDir, "--request-id", pending.RequestId, "--request-sha256",
                pending.RequestSha256, "--decided-by", "human", "--route", "desktop_run_it", "--approver-key", "ann.pem"),
        };
        await Throws<NotVerifiedException>(() => engine.GuardedSaveAsync(options, () => throw Mine));
        engine.Settle(new() { TaskId = "note-0001", Saved = false, ApproverKey = "ann.pem" });
        var standing = engine.TaskStatus("note-0001");
        Expect(standing.Outcome == Outcome.FoundNotSaved && standing.Finding is not null, standing);
        await engine.GuardedSaveAsync(options, () => Write());
    }

    private async Task RunBundle(string bundle, Dictionary<string, string> claim)
    {
        var options = new RunOptions { Bundle = bundle, Params = claim, RequestId = "claim-0001" };
        using var stop = new CancellationTokenSource();
        Task<bool> CancelAndApprove(Proposal proposal, CancellationToken token)
        {
            stop.Cancel();
            return Task.FromResult(true);
        }
        // First the approver cancels, and then the token is cancelled before the run begins.
        for (var turn = 0; turn < 2; turn++)
        {
            var stopped = await engine.RunAsync(options with { Host = new() { Approve = CancelAndApprove } }, stop.Token);
            Expect(stopped.Outcome == Outcome.Canceled && stopped.NothingWritten, stopped);
        }
        Run? run = null;
        RunStatus? first = null;
        var progress = new Listener(() =>
        {
            first ??= run!.GetStatus();
            run!.Dispose();
            throw Mine;
        });
        run = await engine.NewRunAsync(options with { Host = new() { Approve = Yes, Progress = progress } });
        var result = await run.ExecuteAsync();
        Expect(result.Outcome == Outcome.Verified && result.Warnings.Any(warning => warning.Contains(Mine.Message)), result);
        Expect(first is { State: "running", Steps: > 1 }, first);
        await Throws<ObjectDisposedException>(() => run.ExecuteAsync());
        Expect(engine.RequestStatus("claim-0001").Outcome == Outcome.Verified, "the ledger");
    }

    private sealed class Listener(Action heard) : IProgress<RunStatus>
    {
        public void Report(RunStatus status) => heard();
    }
}
