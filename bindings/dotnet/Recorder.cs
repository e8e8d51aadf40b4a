using static OpenAdapt.Flow.Boundary;

namespace OpenAdapt.Flow;

/// <summary>A browser in which a person, or its own methods, show a task. A selector is CSS, and must have one visible match.</summary>
public sealed class Recorder : IDisposable
{
    private readonly Handle handle;

    private Recorder(nint pointer) => handle = new(pointer, Native.oaf_recorder_free);

    /// <summary>Opens the app, and completes once every input will be heard.</summary>
    public static Task<Recorder> StartAsync(RecordOptions options, CancellationToken token = default)
    {
        var json = Json.Options(options);
        return OnThread(() => new Recorder(Make((out nint made, out nint error) => Native.oaf_recorder_start(json, out made, out error))), token);
    }

    public Task ClickAsync(string selector, CancellationToken token = default) => ActAsync(new { action = "click", selector }, token);

    public Task TypeAsync(string selector, string text, CancellationToken token = default) =>
        ActAsync(new { action = "type", selector, text }, token);

    public Task ChooseAsync(string selector, string option, CancellationToken token = default) =>
        ActAsync(new { action = "choose", selector, option }, token);

    public Task PressAsync(string key, CancellationToken token = default) => ActAsync(new { action = "press", key }, token);

    private Task ActAsync(object action, CancellationToken token) =>
        OnThread(() => Call((out nint error) => Native.oaf_recorder_act(handle, Json.Options(action), out error)), token);

    /// <summary>Completes when the person closes the browser. After a cancel, the recording can still be finished.</summary>
    public Task WaitAsync(CancellationToken token = default) =>
        Boundary.WaitAsync((uint ms, out byte over, out nint error) => Native.oaf_recorder_wait(handle, ms, out over, out error), token);

    /// <summary>Stops listening and writes the recording.</summary>
    public Task<Recording> FinishAsync() =>
        OnThread(() => Result<Recording>((out nint result, out nint error) => Native.oaf_recorder_finish(handle, out result, out error)));

    /// <summary>Closes the browser. A recording that was not finished is discarded.</summary>
    public void Dispose() => handle.Dispose();
}

public static class Compiler
{
    /// <summary>Turns a recording into a bundle.</summary>
    public static Compilation Compile(CompileOptions options) =>
        Result<Compilation>((out nint result, out nint error) => Native.oaf_compile(Json.Options(options), out result, out error));
}
