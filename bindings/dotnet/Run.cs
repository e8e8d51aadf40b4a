using static OpenAdapt.Flow.Boundary;

namespace OpenAdapt.Flow;

/// <summary>One run of a bundle. While it executes, any thread may ask for its status or cancel it.</summary>
public sealed class Run : IDisposable
{
    private readonly Handle handle;
    private readonly Callbacks callbacks;
    private int begun;

    internal Run(Handle handle, Callbacks callbacks) => (this.handle, this.callbacks) = (handle, callbacks);

    /// <summary>
    /// Runs it, once. A cancel before the save gives <see cref="Outcome.Canceled"/>; after, the save is still read back.
    /// After any exception but <see cref="Status.Panic"/>, this call saved nothing.
    /// </summary>
    public async Task<RunResult> ExecuteAsync(CancellationToken token = default)
    {
        var held = false;
        // Held from here, so that the token still stops a run that has been disposed.
        handle.DangerousAddRef(ref held);
        try
        {
            if (Interlocked.Exchange(ref begun, 1) == 1)
            {
                throw new FlowException(Status.WrongState, "this run has already been executed; make a new one, with the same request id");
            }
            callbacks.Token = token;
            using var registration = token.Register(Cancel);
            Making execute = (out nint made, out nint error) => Native.oaf_run_execute(handle, out made, out error);
            var result = await OnThread(() => Result<RunResult>(execute, callbacks)).ConfigureAwait(false);
            return callbacks.Warning is { } warning ? result with { Warnings = [.. result.Warnings, warning] } : result;
        }
        finally
        {
            handle.DangerousRelease();
        }
    }

    public RunStatus GetStatus() =>
        Result<RunStatus>((out nint result, out nint error) => Native.oaf_run_status(handle, out result, out error));

    /// <summary>Asks the run to stop, as its token would, and returns at once.</summary>
    public void Cancel() => Call((out nint error) => Native.oaf_run_cancel(handle, out error));

    /// <summary>Frees the run. An execution that is under way goes on, and returns its result.</summary>
    public void Dispose() => handle.Dispose();
}
