namespace OpenAdapt.Flow;

/// <summary>Your callbacks. Each is optional, and starts on a worker thread. One that throws has failed, and the program goes on.</summary>
public sealed record FlowHost
{
    /// <summary>Reads records in place of the configured source.</summary>
    public IRecordSource? Source { get; init; }

    /// <summary>Decides on each save, unless the mode is <see cref="ApprovalMode.NotGated"/>.</summary>
    public Func<Proposal, CancellationToken, Task<bool>>? Approve { get; init; }

    /// <summary>Told of each step of a run.</summary>
    public IProgress<RunStatus>? Progress { get; init; }
}

/// <summary>Your app's own store.</summary>
public interface IRecordSource
{
    /// <summary>Must be the same after a restart.</summary>
    string Name { get; }

    /// <summary>
    /// Gives every record in scope, by table name, or throws: a part would be taken for the whole. Where the checks name no
    /// table, give one under any name. A record is a dictionary, or anything else that serializes to a JSON object.
    /// There is no token, since a save must be read back even after a cancel, so set a deadline of your own.
    /// </summary>
    Task<IReadOnlyDictionary<string, IEnumerable<object>>> ReadAsync(ReadRequest request);
}

/// <summary>Which records the checks need. With <c>Everything</c>, other records are watched too.</summary>
public sealed record ReadRequest(IReadOnlyDictionary<string, string> Params, IReadOnlyList<TableQuery> Tables, bool Everything);

public sealed record TableQuery(string Name, IReadOnlyDictionary<string, string> Filter);

/// <summary>A save that waits for a yes.</summary>
public sealed record Proposal(
    string WorkflowName, string RequestId, IReadOnlyList<Field> Record, IReadOnlyList<Field> Values, IReadOnlyList<string> Notes);

public sealed record Field(string Label, string Text);
