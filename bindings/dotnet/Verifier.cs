using static OpenAdapt.Flow.Boundary;

namespace OpenAdapt.Flow;

/// <summary>Checks a write that your own code makes. Unlike a guard, it cannot stop one.</summary>
public static class Verifier
{
    /// <summary>Reads the store before your write. Do not write if it throws.</summary>
    public static Task<Baseline> CaptureBaselineAsync(BaselineOptions options, CancellationToken token = default)
    {
        var json = Json.Options(options);
        return OnThread(() =>
        {
            using var host = new Callbacks(options.Host);
            return Result<Baseline>((out nint result, out nint error) => Native.oaf_baseline(json, host.Handle, out result, out error), host);
        }, token);
    }

    /// <summary>Judges your write, and seals a receipt.</summary>
    public static Task<Verification> VerifyRunAsync(VerifyRunOptions options)
    {
        var json = Json.Options(options);
        return OnThread(() =>
        {
            using var host = new Callbacks(options.Host);
            return Result<Verification>(
                (out nint result, out nint error) => Native.oaf_verify_run(json, host.Handle, out result, out error), host);
        });
    }

    /// <summary>Checks a receipt against the pinned keys.</summary>
    public static ReceiptCheck CheckReceipt(ReceiptOptions options) =>
        Result<ReceiptCheck>((out nint result, out nint error) => Native.oaf_check_receipt(Json.Options(options), out result, out error));
}
