using static OpenAdapt.Flow.Boundary;

namespace OpenAdapt.Flow;

/// <summary>
/// Makes runs and guards. Any number of threads may share one, and it may be disposed before they are. An exception says that a
/// call did not work. What happened to the record is the outcome in its result, which a cancel never hides.
/// </summary>
public sealed class Engine : IDisposable
{
    private readonly Handle handle;

    public Engine(EngineOptions? options = null)
    {
        var json = Json.Options(options ?? new());
        handle = new(Make((out nint made, out nint error) => Native.oaf_engine_new(json, out made, out error)), Native.oaf_engine_free);
    }

    /// <summary>The library's release.</summary>
    public static string Version => Text(Native.oaf_version());

    public void Dispose() => handle.Dispose();

    /// <summary>Looks up a run's request id in the ledger.</summary>
    public Standing RequestStatus(string requestId) => StandingOf(new { requestId });

    /// <summary>Looks up a guard's task id in the ledger.</summary>
    public Standing TaskStatus(string taskId) => StandingOf(new { taskId });

    private Standing StandingOf(object id) =>
        Result<Standing>((out nint result, out nint error) => Native.oaf_request_status(handle, Json.Options(id), out result, out error));

    /// <summary>Checks the bundle, the parameters and the set-up, and writes nothing.</summary>
    public Task<Run> NewRunAsync(RunOptions options)
    {
        var json = Json.Options(options);
        return OnThread(() =>
        {
            var host = new Callbacks(options.Host);
            Making make = (out nint made, out nint error) => Native.oaf_run_new(handle, json, host.Handle, out made, out error);
            return new Run(host.Adopt(make, Native.oaf_run_free), host);
        });
    }

    /// <inheritdoc cref="Run.ExecuteAsync"/>
    public async Task<RunResult> RunAsync(RunOptions options, CancellationToken token = default)
    {
        using var run = await NewRunAsync(options).ConfigureAwait(false);
        return await run.ExecuteAsync(token).ConfigureAwait(false);
    }

    /// <summary>Calls <paramref name="write"/> at most once, only with the permit, and then reads the store back.</summary>
    /// <returns>A verified verdict. If the write threw and landed all the same, see <see cref="Verdict.WriteError"/>.</returns>
    /// <exception cref="NotVerifiedException">
    /// The write was called, and the store does not confirm it. After any other exception, it was not called.
    /// </exception>
    public async Task<Verdict> GuardedSaveAsync(GuardOptions options, Func<Task> write, CancellationToken token = default)
    {
        ArgumentNullException.ThrowIfNull(write);
        using var guard = await BeginAsync(options, token);
        return await guard.SaveAsync(write, token);
    }

    /// <summary>Checks that the task is new, that the screen shows its record, and that the store can be read.</summary>
    public async Task<Guard> BeginAsync(GuardOptions options, CancellationToken token = default)
    {
        ArgumentNullException.ThrowIfNull(options);
        var json = Json.Options(options, new { screenText = await Guard.ReadScreenAsync(options) });
        return await OnThread(() =>
        {
            var host = new Callbacks(options.Host);
            Making make = (out nint made, out nint error) => Native.oaf_guard_begin(handle, json, host.Handle, out made, out error);
            return new Guard(host.Adopt(make, Native.oaf_guard_free), host, options);
        }, token).ConfigureAwait(false);
    }

    /// <summary>The task's guard after a restart. One that had committed can only be confirmed.</summary>
    public Task<Guard> ResumeAsync(GuardOptions options)
    {
        var json = Json.Options(options);
        return OnThread(() =>
        {
            var host = new Callbacks(options.Host);
            Making make = (out nint made, out nint error) => Native.oaf_guard_resume(handle, json, host.Handle, out made, out error);
            return new Guard(host.Adopt(make, Native.oaf_guard_free), host, options);
        });
    }

    /// <summary>Reads the store again for a task in doubt. Whatever it shows, the id stays used.</summary>
    public Task<Verdict> ReconcileAsync(GuardOptions options)
    {
        var json = Json.Options(options);
        return OnThread(() =>
        {
            using var host = new Callbacks(options.Host);
            return Result<Verdict>(
                (out nint result, out nint error) => Native.oaf_guard_reconcile(handle, json, host.Handle, out result, out error), host);
        });
    }

    /// <summary>Records a person's signed finding for a task in doubt.</summary>
    public void Settle(SettleOptions options) =>
        Call((out nint error) => Native.oaf_guard_settle(handle, Json.Options(options), out error));
}
