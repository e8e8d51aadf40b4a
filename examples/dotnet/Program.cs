// Runs a compiled task once, asking at the terminal before it saves.
//
//   dotnet run -- bundle claim-0001 K-3307 19.95 "Dressing changed"
using OpenAdapt.Flow;

if (args is not [var bundle, var requestId, var member, var amount, var note])
{
    Console.Error.WriteLine("usage: AddClaim BUNDLE REQUEST_ID MEMBER AMOUNT NOTE");
    return 2;
}

// Ctrl-C stops the run before its save. After the save, the result still comes.
using var stop = new CancellationTokenSource();
Console.CancelKeyPress += (_, press) =>
{
    press.Cancel = true;
    stop.Cancel();
};

try
{
    using var engine = new Engine();
    var result = await engine.RunAsync(new()
    {
        Bundle = bundle,
        RequestId = requestId,
        Params = new Dictionary<string, string> { ["member"] = member, ["amount"] = amount, ["note"] = note },
        Host = new() { Approve = Ask },
    }, stop.Token);
    // The call worked. Only the outcome says what happened to the record.
    Console.WriteLine($"{result.Outcome}: {result.Summary}");
    return result.Outcome == Outcome.Verified ? 0 : 1;
}
catch (Exception error) when (error is FlowException or OperationCanceledException)
{
    Console.Error.WriteLine(error.Message);
    return 2;
}

static async Task<bool> Ask(Proposal proposal, CancellationToken token)
{
    foreach (var (label, text) in proposal.Record.Concat(proposal.Values))
    {
        Console.WriteLine($"{label}: {text}");
    }
    Console.Write("Save this? [y/N] ");
    return await Task.Run(Console.ReadLine).WaitAsync(token) == "y";
}
