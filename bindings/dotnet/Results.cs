using System.Text.Json;
using System.Text.Json.Serialization;

namespace OpenAdapt.Flow;

/// <summary>What the ledger says of an id. It holds after a crash.</summary>
public sealed record Standing(string RequestId, Outcome? Outcome, bool IdIsFree, bool OwnerIsAlive, JsonElement? Finding);

public sealed record Recording(string Path, int Inputs, IReadOnlyList<string> Warnings);

/// <summary>What a bundle does and checks. <c>Bundle</c> is null unless it was written.</summary>
public sealed record Compilation(
    IReadOnlyList<string> Steps,
    IReadOnlyList<string> Checks,
    IReadOnlyList<Gap> Gaps,
    IReadOnlyList<string> Params,
    IReadOnlyList<string> SecretVariables,
    string? Bundle);

/// <summary>Something that a bundle does not check.</summary>
public sealed record Gap(string Severity, string Code, string? StepId, string Message);

public sealed record RunResult(
    Outcome Outcome,
    string Summary,
    string NextStep,
    bool NothingWritten,
    string RequestId,
    string RunDir,
    IReadOnlyList<string> Warnings,
    JsonElement Report);

/// <summary><c>State</c> is ready, running, reading_back, finished or failed.</summary>
public sealed record RunStatus(string State, int? Step, int? Steps, string? Intent, Outcome? Outcome);

public sealed record GuardStatus(string GuardId, string State, Pending? Pending);

/// <summary>A request that a person has yet to answer.</summary>
public sealed record Pending(string RequestId, [property: JsonPropertyName("request_sha256")] string RequestSha256, string RunDir);

/// <summary>What the store shows after a guarded write. No outcome allows another write.</summary>
public sealed record Verdict(
    Outcome Outcome,
    string Summary,
    string NextStep,
    bool WriteIsRight,
    string? ReceiptPath,
    IReadOnlyList<string> Warnings,
    JsonElement? Details)
{
    /// <summary>What the write given to <see cref="Engine.GuardedSaveAsync"/> threw.</summary>
    [JsonIgnore] public Exception? WriteError { get; init; }
}

/// <summary>The store as it was before your write.</summary>
public sealed record Baseline(string ExecutionId, string Path);

/// <summary>What the store shows of your write. <c>WriteIsRight</c> is null if the reads cannot tell.</summary>
public sealed record Verification(
    Outcome Outcome, string Summary, bool? WriteIsRight, string? ReceiptPath, IReadOnlyList<string> Warnings, JsonElement Receipt);

/// <summary>Its outcome is <see cref="Outcome.Verified"/> only for a genuine receipt of a verified write.</summary>
public sealed record ReceiptCheck(Outcome Outcome, bool Ok, string? Reason, JsonElement Details);
