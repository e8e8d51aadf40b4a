using System.Runtime.InteropServices;

namespace OpenAdapt.Flow;

/// <summary>Owns a pointer. It is freed once it is disposed and no call is using it.</summary>
internal sealed class Handle : SafeHandle
{
    private readonly Action<nint> free;

    internal Handle(nint pointer, Action<nint> free) : base(0, ownsHandle: true)
    {
        this.free = free;
        SetHandle(pointer);
    }

    public override bool IsInvalid => handle == 0;

    protected override bool ReleaseHandle()
    {
        free(handle);
        return true;
    }
}

/// <summary>Where statuses become exceptions, and results become values.</summary>
internal static class Boundary
{
    /// <summary>How long a wait stays in the library before its token is looked at again.</summary>
    private const uint PollMilliseconds = 100;

    internal delegate Status Plain(out nint error);
    internal delegate Status Making(out nint made, out nint error);
    internal delegate Status Waiting(uint timeoutMs, out byte over, out nint error);

    internal static string Text(nint text) => Marshal.PtrToStringUTF8(text) ?? "";

    internal static void Call(Plain function, Callbacks? callbacks = null)
    {
        if (Native.oaf_abi_version() is var found and < Native.AbiVersion)
        {
            throw new FlowException(
                Status.UnsupportedVersion,
                $"the openadapt_flow library has ABI {found}, and this program needs {Native.AbiVersion}; install a newer one");
        }
        var status = function(out var error);
        if (status == Status.Ok)
        {
            return;
        }
        var (code, message) = (Text(Native.oaf_error_code(error)), Text(Native.oaf_error_message(error)));
        Native.oaf_error_free(error);
        // The library reports a failed callback only when nothing was written, so a cancel hides nothing here.
        var cause = status == Status.CallbackFailed ? callbacks?.Failure : null;
        if (cause is OperationCanceledException)
        {
            callbacks?.Token.ThrowIfCancellationRequested();
        }
        throw new FlowException(status, message, code, cause);
    }

    internal static nint Make(Making function, Callbacks? callbacks = null)
    {
        nint made = 0;
        Call((out nint error) => function(out made, out error), callbacks);
        return made;
    }

    internal static T Result<T>(Making function, Callbacks? callbacks = null)
    {
        var result = Make(function, callbacks);
        var json = Text(Native.oaf_result_json(result));
        Native.oaf_result_free(result);
        return Json.Read<T>(json);
    }

    /// <summary>Calls block for as long as a browser or a person takes, so they stay off the thread pool.</summary>
    internal static Task<T> OnThread<T>(Func<T> body, CancellationToken token = default) =>
        Task.Factory.StartNew(body, token, TaskCreationOptions.LongRunning, TaskScheduler.Default);

    internal static Task OnThread(Action body, CancellationToken token = default) =>
        Task.Factory.StartNew(body, token, TaskCreationOptions.LongRunning, TaskScheduler.Default);

    internal static Task WaitAsync(Waiting wait, CancellationToken token) => OnThread(() =>
    {
        for (byte over = 0; over == 0;)
        {
            token.ThrowIfCancellationRequested();
            Call((out nint error) => wait(PollMilliseconds, out over, out error));
        }
    }, token);
}
