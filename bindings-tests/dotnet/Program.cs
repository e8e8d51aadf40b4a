// The runner that ../README.md describes. `check NAME` runs one of Checks.cs.
using System.Diagnostics;
using System.Text.Json;
using OpenAdapt.Flow;

try
{
    Console.WriteLine(await (args switch
    {
        ["teach", var url, var source, var recording, var bundle] => Teach(url, source, recording, bundle),
        ["run", var ledger, var bundle, var url, var id, .. var claim] => RunBundle(ledger, bundle, url, id, claim),
        ["guard", .. var words] => GuardWrite(words),
        ["check", .. var words] => Checks.RunAsync(words),
        _ => throw new ArgumentException("unknown verb"),
    }));
}
catch (FlowException error)
{
    Console.Error.WriteLine(error);
    Console.WriteLine($"error {error.Code}");
}
catch (NotVerifiedException error)
{
    Console.WriteLine(error.Verdict.Outcome);
}

static async Task<string> Teach(string url, string source, string folder, string bundle)
{
    using var recorder = await Recorder.StartAsync(new()
    {
        Url = url,
        Verify = source,
        Out = folder,
        Headless = true,
        Params = ["member=K-2041", "amount=42.50", "note=Follow-up visit"],
    });
    await recorder.TypeAsync("#member", "K-2041");
    await recorder.ClickAsync("#search");
    await recorder.ClickAsync("a.open");
    await recorder.TypeAsync("#amount", "42.50");
    await recorder.TypeAsync("#note", "Follow-up visit");
    await recorder.ClickAsync("#save");
    var recording = await recorder.FinishAsync();
    Compiler.Compile(new() { Recording = recording.Path, Out = bundle, Name = "add-claim", AcceptChecks = true });
    return "compiled";
}

static async Task<string> RunBundle(string ledger, string bundle, string url, string id, string[] claim)
{
    using var engine = new Engine(new() { Ledger = ledger });
    var stop = new CancellationTokenSource();
    new Thread(() =>
    {
        if (Console.ReadLine() is not null)
        {
            stop.Cancel();
            Console.Error.WriteLine("canceling");
        }
    })
    { IsBackground = true }.Start();
    var options = new RunOptions { Bundle = bundle, Url = url, RequestId = id, Params = Claim(claim), Host = new() { Approve = Yes } };
    return (await engine.RunAsync(options, stop.Token)).Outcome.Name;
}

static async Task<string> GuardWrite(string[] words)
{
    using var engine = new Engine(new() { StateDir = words[0] });
    var source = new Source("clinic", () => JsonSerializer.Deserialize<object[]>(Output(words[7]))!);
    var verdict = await engine.GuardedSaveAsync(new()
    {
        Verify = words[1],
        Task = new GuardTask(words[2], Map(("member", words[3])), Map(("amount", words[4]), ("note", words[5]))),
        ScreenText = () => Task.FromResult(words[6]),
        Host = new() { Approve = Yes, Source = source },
    }, () => Task.Run(() => Output(words[8])));
    return verdict.Outcome.Name;
}

internal static partial class Program
{
    internal static Task<bool> Yes(Proposal proposal, CancellationToken token) => Task.FromResult(true);

    internal static Dictionary<string, string> Map(params (string, string)[] pairs) => pairs.ToDictionary();

    internal static Dictionary<string, string> Claim(string[] words) => Map(("member", words[0]), ("amount", words[1]), ("note", words[2]));

    internal static string Output(string program, params string[] words)
    {
        using var process = Process.Start(new ProcessStartInfo(program, words) { RedirectStandardOutput = true })!;
        var printed = process.StandardOutput.ReadToEnd();
        process.WaitForExit();
        return process.ExitCode == 0 ? printed : throw new IOException($"{program} failed: {printed}");
    }
}

internal sealed record Source(string Name, Func<IEnumerable<object>> Rows) : IRecordSource
{
    public async Task<IReadOnlyDictionary<string, IEnumerable<object>>> ReadAsync(ReadRequest request)
    {
        await Task.Yield();
        return new Dictionary<string, IEnumerable<object>> { [Name] = Rows() };
    }
}
