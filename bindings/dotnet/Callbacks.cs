using System.Runtime.CompilerServices;
using System.Runtime.InteropServices;

namespace OpenAdapt.Flow;

/// <summary>A <see cref="FlowHost"/> as the library holds it, for one call, run or guard. No exception leaves a callback.</summary>
internal sealed unsafe class Callbacks : IDisposable
{
    private const int Failed = -1;
    private readonly FlowHost host;

    internal Callbacks(FlowHost? given)
    {
        host = given ?? new();
        var name = Json.Bytes(Json.Checked(host.Source?.Name ?? ""));
        var pointer = Boundary.Make(Native.oaf_host_new);
        var self = GCHandle.ToIntPtr(GCHandle.Alloc(this));
        Handle = new(pointer, owned =>
        {
            Native.oaf_host_free(owned);
            GCHandle.FromIntPtr(self).Free();
        });
        try
        {
            if (host.Source is not null)
            {
                Boundary.Call((out nint error) => Native.oaf_host_set_record_source(Handle, name, &Read, self, out error));
            }
            if (host.Approve is not null)
            {
                Boundary.Call((out nint error) => Native.oaf_host_set_approver(Handle, &Approve, self, out error));
            }
            if (host.Progress is not null)
            {
                Boundary.Call((out nint error) => Native.oaf_host_set_progress(Handle, &Progress, self, out error));
            }
        }
        catch
        {
            Dispose();
            throw;
        }
    }

    internal Handle Handle { get; }
    internal CancellationToken Token { get; set; }
    internal Exception? Failure { get; private set; }
    internal string? Warning { get; private set; }

    public void Dispose() => Handle.Dispose();

    /// <summary>Makes a run or a guard, which keeps these callbacks until it is freed.</summary>
    internal Handle Adopt(Boundary.Making make, Action<nint> free)
    {
        try
        {
            return new(Boundary.Make(make, this), pointer =>
            {
                free(pointer);
                Dispose();
            });
        }
        catch
        {
            Dispose();
            throw;
        }
    }

    private static Callbacks From(nint userData) => (Callbacks)GCHandle.FromIntPtr(userData).Target!;

    private static string Describe(Exception why)
    {
        try
        {
            return $"{why.GetType().Name}: {why.Message}".Replace('\0', '\uFFFD');
        }
        catch
        {
            return why.GetType().Name;
        }
    }

    private int Fail(nint reply, Exception why)
    {
        Failure = why;
        Native.oaf_reply_set(reply, Json.Bytes(Describe(why)));
        return Failed;
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static int Read(nint userData, nint request, nint reply)
    {
        var self = From(userData);
        try
        {
            var tables = self.host.Source!.ReadAsync(Json.Read<ReadRequest>(Boundary.Text(request))).GetAwaiter().GetResult();
            return (int)Native.oaf_reply_set(reply, Json.Records(tables));
        }
        catch (Exception why)
        {
            return self.Fail(reply, why);
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static int Approve(nint userData, nint proposal, nint reply)
    {
        var self = From(userData);
        try
        {
            var yes = self.host.Approve!(Json.Read<Proposal>(Boundary.Text(proposal)), self.Token).GetAwaiter().GetResult();
            return yes ? Native.Approve : Native.Decline;
        }
        catch (Exception why)
        {
            return self.Fail(reply, why);
        }
    }

    [UnmanagedCallersOnly(CallConvs = [typeof(CallConvCdecl)])]
    private static void Progress(nint userData, nint status)
    {
        var self = From(userData);
        try
        {
            self.host.Progress!.Report(Json.Read<RunStatus>(Boundary.Text(status)));
        }
        catch (Exception why)
        {
            self.Warning = $"the progress callback failed: {Describe(why)}";
        }
    }
}
