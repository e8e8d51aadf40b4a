using System.Text.Json;
using System.Text.Json.Serialization;

namespace OpenAdapt.Flow;

/// <summary>Whether a save waits for a yes.</summary>
[JsonConverter(typeof(ApprovalModeConverter))]
public enum ApprovalMode { EachItem, NotGated }

internal sealed class ApprovalModeConverter() : JsonStringEnumConverter<ApprovalMode>(JsonNamingPolicy.SnakeCaseLower);

/// <summary>Where request ids are remembered.</summary>
public sealed record EngineOptions
{
    public string? Ledger { get; init; }
    /// <summary>Guards need it.</summary>
    public string? StateDir { get; init; }
}

public sealed record RecordOptions
{
    public required string Url { get; init; }
    public required string Out { get; init; }
    /// <summary>Where the app keeps its records.</summary>
    public string? Verify { get; init; }
    public IReadOnlyList<string>? Params { get; init; }
    public IReadOnlyList<string>? Secrets { get; init; }
    public bool Headless { get; init; }
    public string? BrowserCdpEndpoint { get; init; }
    public string? BrowserPageUrl { get; init; }
}

public sealed record CompileOptions
{
    public required string Recording { get; init; }
    public required string Out { get; init; }
    public required string Name { get; init; }
    public bool NoAudit { get; init; }
    /// <summary>The bundle is written only with this, so compile without it first, and show a person the result.</summary>
    public bool AcceptChecks { get; init; }
}

public sealed record RunOptions
{
    public required string Bundle { get; init; }
    public IReadOnlyDictionary<string, string>? Params { get; init; }
    /// <summary>One id gives at most one save.</summary>
    public string? RequestId { get; init; }
    /// <summary>Unless it is <see cref="ApprovalMode.NotGated"/>, <see cref="Host"/> needs an approver.</summary>
    public ApprovalMode? ApprovalMode { get; init; }
    public string? Config { get; init; }
    public string? Url { get; init; }
    public string? RunDir { get; init; }
    public string? Profile { get; init; }
    public string? Policy { get; init; }
    public bool Replay { get; init; }
    public bool Headed { get; init; }
    public string? BrowserCdpEndpoint { get; init; }
    public string? BrowserPageUrl { get; init; }
    public string? PinDigest { get; init; }
    [JsonIgnore] public FlowHost? Host { get; init; }
}

/// <summary>One write: which record must be open, and what is to be saved there. One id gives at most one save.</summary>
public sealed record GuardTask(
    string TaskId,
    IReadOnlyDictionary<string, string> ExpectedRecord,
    IReadOnlyDictionary<string, string> IntendedFields,
    string? AuthorizationRef = null);

/// <summary>A guarded write. Resuming and reconciling take the options that began it.</summary>
public sealed record GuardOptions
{
    /// <summary>A verify.yaml's path, or its content as a dictionary, a JsonNode or a JsonElement.</summary>
    public required object Verify { get; init; }
    /// <summary>A <see cref="GuardTask"/>, or a task file's path.</summary>
    public required object Task { get; init; }
    public ApprovalMode? ApprovalMode { get; init; }
    public string? AgentId { get; init; }
    public string? IdentityScope { get; init; }
    public string? KeyDir { get; init; }
    public string? ApproverRoot { get; init; }
    [JsonIgnore] public FlowHost? Host { get; init; }

    /// <summary>Reads what is on the screen now. It is called again just before the permit.</summary>
    [JsonIgnore] public Func<Task<string>>? ScreenText { get; init; }

    /// <summary>What a person is shown. A signed approval needs it.</summary>
    [JsonIgnore] public Func<Task<byte[]>>? ScreenshotPng { get; init; }
    [JsonIgnore] public string? Reason { get; init; }
    /// <summary>Called by <see cref="Engine.GuardedSaveAsync"/> before it waits for a signed answer.</summary>
    [JsonIgnore] public Action<Pending>? OnRequest { get; init; }
    [JsonIgnore] public TimeSpan ApprovalWait { get; init; } = TimeSpan.FromMinutes(15);
}

public sealed record SettleOptions
{
    public required string TaskId { get; init; }
    /// <summary>What the person found in the app. False frees the id.</summary>
    public required bool Saved { get; init; }
    /// <summary>The file with their key.</summary>
    public required string ApproverKey { get; init; }
    public string? KeyDir { get; init; }
    public string? ApproverRoot { get; init; }
}

public sealed record BaselineOptions
{
    /// <inheritdoc cref="GuardOptions.Verify"/>
    public required object Verify { get; init; }
    public IReadOnlyDictionary<string, string>? Params { get; init; }
    /// <summary>The baseline's file.</summary>
    public required string Out { get; init; }
    [JsonIgnore] public FlowHost? Host { get; init; }
}

public sealed record VerifyRunOptions
{
    /// <inheritdoc cref="GuardOptions.Verify"/>
    public required object Verify { get; init; }
    public IReadOnlyDictionary<string, string>? Params { get; init; }
    /// <summary>Its file, which serves once.</summary>
    public required string Baseline { get; init; }
    /// <summary>The receipt's folder.</summary>
    public required string Out { get; init; }
    /// <summary>Who wrote, such as <c>new { executor_kind = "script" }</c>.</summary>
    public required object RunRecord { get; init; }
    public required string AuthorizationRef { get; init; }
    public object? Approver { get; init; }
    public string? Remediates { get; init; }
    public string? CorrelationId { get; init; }
    [JsonIgnore] public FlowHost? Host { get; init; }
}

public sealed record ReceiptOptions
{
    public required string Receipt { get; init; }
    /// <summary>The file of pinned keys.</summary>
    public required string Keys { get; init; }
    public IReadOnlyList<string>? AcceptOutcomes { get; init; }
}
