using static OpenAdapt.Flow.Boundary;

namespace OpenAdapt.Flow;

/// <summary>One guarded write, step by step: commit, write, confirm. <see cref="Engine.GuardedSaveAsync"/> does all three.</summary>
public sealed class Guard : IDisposable
{
    // Awaits here keep the caller's context, so that a desktop app's screen is read, and its write made, on its own thread.
    private readonly Handle handle;
    private readonly Callbacks callbacks;
    private readonly GuardOptions options;

    internal Guard(Handle handle, Callbacks callbacks, GuardOptions options) =>
        (this.handle, this.callbacks, this.options) = (handle, callbacks, options);

    private delegate Status Showing(Handle guard, byte[] options, byte[] png, nuint length, out nint error);

    /// <summary>
    /// Asks for leave to write. Write once if it completes, and never if it throws. After
    /// <see cref="Status.WaitingForApproval"/>, call <see cref="WaitAsync"/> and commit again.
    /// </summary>
    public async Task CommitAsync(CancellationToken token = default)
    {
        var png = options.ScreenshotPng is { } take ? await take() ?? [] : [];
        // An approver may take minutes, so the screen is read again after it.
        await ShowAsync(Native.oaf_guard_prepare, png, token);
        await ShowAsync(Native.oaf_guard_commit, png, token);
    }

    private async Task ShowAsync(Showing show, byte[] png, CancellationToken token)
    {
        var json = Json.Options(new { screenText = await ReadScreenAsync(options), options.Reason });
        callbacks.Token = token;
        await OnThread(() => Call((out nint error) => show(handle, json, png, (nuint)png.Length, out error), callbacks), token);
    }

    internal static async Task<string> ReadScreenAsync(GuardOptions options)
    {
        var read = options.ScreenText ?? throw new FlowException(Status.NullArgument, "a guard needs ScreenText, to see which record is open");
        // A null would be left out of the options, and the screen would go unchecked.
        return await read() ?? "";
    }

    /// <summary>Completes when a person has answered. Commit again to learn the answer.</summary>
    public Task WaitAsync(CancellationToken token = default) =>
        Boundary.WaitAsync((uint ms, out byte over, out nint error) => Native.oaf_guard_wait(handle, ms, out over, out error), token);

    public GuardStatus GetStatus() =>
        Result<GuardStatus>((out nint result, out nint error) => Native.oaf_guard_status(handle, out result, out error));

    /// <summary>Reads the store back. Call it after every write, even one that failed or was cancelled.</summary>
    public async Task<Verdict> ConfirmAsync(bool writeFailed = false)
    {
        var held = false;
        // Held from here, so that a Dispose cannot skip the read-back.
        handle.DangerousAddRef(ref held);
        try
        {
            Making confirm = (out nint result, out nint error) =>
                Native.oaf_guard_confirm(handle, Json.Options(new { writeFailed }), out result, out error);
            return await OnThread(() => Result<Verdict>(confirm)).ConfigureAwait(false);
        }
        finally
        {
            handle.DangerousRelease();
        }
    }

    /// <summary>Ends the guard and frees its task. After a commit, call it only if the write was never even begun.</summary>
    public Task WithdrawAsync() => OnThread(() => Call((out nint error) => Native.oaf_guard_withdraw(handle, out error)));

    /// <summary>Frees the guard. Between its commit and its confirm, that leaves its task in doubt, as a crash would.</summary>
    public void Dispose() => handle.Dispose();

    internal async Task<Verdict> SaveAsync(Func<Task> write, CancellationToken token)
    {
        try
        {
            await AwaitPermitAsync(token);
            token.ThrowIfCancellationRequested();
        }
        catch
        {
            try
            {
                await WithdrawAsync();
            }
            catch (FlowException ended) when (ended.Status == Status.WrongState)
            {
                // A guard that has refused has already ended.
            }
            throw;
        }
        Exception? writeError = null;
        try
        {
            await write();
        }
        catch (Exception why)
        {
            writeError = why;
        }
        var verdict = await ConcludeAsync(writeError is not null).ConfigureAwait(false) with { WriteError = writeError };
        return verdict.Outcome == Outcome.Verified ? verdict : throw new NotVerifiedException(verdict);
    }

    private async Task AwaitPermitAsync(CancellationToken token)
    {
        try
        {
            await CommitAsync(token);
        }
        catch (FlowException waiting) when (waiting.Status == Status.WaitingForApproval)
        {
            if (GetStatus().Pending is { } pending)
            {
                options.OnRequest?.Invoke(pending);
            }
            using var limit = CancellationTokenSource.CreateLinkedTokenSource(token);
            limit.CancelAfter(options.ApprovalWait);
            try
            {
                await WaitAsync(limit.Token);
            }
            catch (OperationCanceledException)
            {
                token.ThrowIfCancellationRequested();
                throw new FlowException(Status.Refused, "nobody answered in time; nothing was written", "approval_wait_timed_out");
            }
            await CommitAsync(token);
        }
    }

    /// <summary>There is always a verdict, since the write may have landed.</summary>
    private async Task<Verdict> ConcludeAsync(bool writeFailed)
    {
        try
        {
            return await ConfirmAsync(writeFailed).ConfigureAwait(false);
        }
        catch (Exception why)
        {
            var summary = $"the store could not be read back: {why.Message}";
            return new(Outcome.ReconciliationRequired, summary, "Do not write again. Reconcile the task.", false, null, [], null);
        }
    }
}
