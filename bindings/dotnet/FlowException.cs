namespace OpenAdapt.Flow;

/// <summary>The library's error numbers. More may be added.</summary>
public enum Status
{
    Ok = 0,
    NullArgument = 1,
    InvalidUtf8 = 2,
    InvalidJson = 3,
    UnsupportedVersion = 4,
    InvalidInput = 5,
    WrongState = 6,
    /// <summary>The ledger or a guard does not allow it. Do not write.</summary>
    Refused = 7,
    Unavailable = 8,
    CallbackFailed = 9,
    WaitingForApproval = 10,
    /// <summary>The one error after which a run itself may have saved. Ask <see cref="Engine.RequestStatus"/>.</summary>
    Panic = 11,
}

/// <summary>A call did not work. The message may quote record values. A failed callback's exception is the inner one.</summary>
public sealed class FlowException : Exception
{
    internal FlowException(Status status, string message, string? code = null, Exception? cause = null) : base(message, cause) =>
        (Status, Code) = (status, code ?? Boundary.Text(Native.oaf_status_name(status)));

    public Status Status { get; }

    /// <summary>A fixed word, such as <c>identity_mismatch</c> or <c>already_saved</c>.</summary>
    public string Code { get; }
}

/// <summary>A guarded write was made, and the store does not confirm it. Do not make it again.</summary>
public sealed class NotVerifiedException : Exception
{
    internal NotVerifiedException(Verdict verdict) : base($"{verdict.Outcome}: {verdict.Summary}", verdict.WriteError) =>
        Verdict = verdict;

    public Verdict Verdict { get; }
}
