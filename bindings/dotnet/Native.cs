using System.Runtime.InteropServices;

namespace OpenAdapt.Flow;

/// <summary>openadapt_flow.h, function for function. Text goes in as UTF-8 bytes that end with a NUL.</summary>
internal static unsafe class Native
{
    internal const uint AbiVersion = 1;
    internal const int Approve = 100;
    internal const int Decline = 0;
    private const string Library = "openadapt_flow";

    [DllImport(Library)] internal static extern uint oaf_abi_version();
    [DllImport(Library)] internal static extern nint oaf_version();
    [DllImport(Library)] internal static extern nint oaf_status_name(Status status);
    [DllImport(Library)] internal static extern nint oaf_error_code(nint error);
    [DllImport(Library)] internal static extern nint oaf_error_message(nint error);
    [DllImport(Library)] internal static extern void oaf_error_free(nint error);
    [DllImport(Library)] internal static extern nint oaf_result_json(nint result);
    [DllImport(Library)] internal static extern void oaf_result_free(nint result);

    [DllImport(Library)] internal static extern Status oaf_engine_new(byte[] options, out nint made, out nint error);
    [DllImport(Library)] internal static extern void oaf_engine_free(nint engine);
    [DllImport(Library)] internal static extern Status oaf_request_status(Handle engine, byte[] options, out nint result, out nint error);

    [DllImport(Library)] internal static extern Status oaf_host_new(out nint made, out nint error);
    [DllImport(Library)] internal static extern Status oaf_host_set_record_source(
        Handle host, byte[] name, delegate* unmanaged[Cdecl]<nint, nint, nint, int> read, nint userData, out nint error);
    [DllImport(Library)] internal static extern Status oaf_host_set_approver(
        Handle host, delegate* unmanaged[Cdecl]<nint, nint, nint, int> approve, nint userData, out nint error);
    [DllImport(Library)] internal static extern Status oaf_host_set_progress(
        Handle host, delegate* unmanaged[Cdecl]<nint, nint, void> progress, nint userData, out nint error);
    [DllImport(Library)] internal static extern void oaf_host_free(nint host);
    [DllImport(Library)] internal static extern Status oaf_reply_set(nint reply, byte[] text);

    [DllImport(Library)] internal static extern Status oaf_recorder_start(byte[] options, out nint made, out nint error);
    [DllImport(Library)] internal static extern Status oaf_recorder_act(Handle recorder, byte[] options, out nint error);
    [DllImport(Library)] internal static extern Status oaf_recorder_wait(Handle recorder, uint timeoutMs, out byte closed, out nint error);
    [DllImport(Library)] internal static extern Status oaf_recorder_finish(Handle recorder, out nint result, out nint error);
    [DllImport(Library)] internal static extern void oaf_recorder_free(nint recorder);
    [DllImport(Library)] internal static extern Status oaf_compile(byte[] options, out nint result, out nint error);

    [DllImport(Library)] internal static extern Status oaf_run_new(Handle engine, byte[] options, Handle host, out nint made, out nint error);
    [DllImport(Library)] internal static extern Status oaf_run_execute(Handle run, out nint result, out nint error);
    [DllImport(Library)] internal static extern Status oaf_run_status(Handle run, out nint result, out nint error);
    [DllImport(Library)] internal static extern Status oaf_run_cancel(Handle run, out nint error);
    [DllImport(Library)] internal static extern void oaf_run_free(nint run);

    [DllImport(Library)] internal static extern Status oaf_guard_begin(Handle engine, byte[] options, Handle host, out nint made, out nint error);
    [DllImport(Library)] internal static extern Status oaf_guard_resume(Handle engine, byte[] options, Handle host, out nint made, out nint error);
    [DllImport(Library)] internal static extern Status oaf_guard_prepare(Handle guard, byte[] options, byte[] png, nuint length, out nint error);
    [DllImport(Library)] internal static extern Status oaf_guard_commit(Handle guard, byte[] options, byte[] png, nuint length, out nint error);
    [DllImport(Library)] internal static extern Status oaf_guard_wait(Handle guard, uint timeoutMs, out byte answered, out nint error);
    [DllImport(Library)] internal static extern Status oaf_guard_status(Handle guard, out nint result, out nint error);
    [DllImport(Library)] internal static extern Status oaf_guard_confirm(Handle guard, byte[] options, out nint result, out nint error);
    [DllImport(Library)] internal static extern Status oaf_guard_withdraw(Handle guard, out nint error);
    [DllImport(Library)] internal static extern void oaf_guard_free(nint guard);
    [DllImport(Library)] internal static extern Status oaf_guard_reconcile(Handle engine, byte[] options, Handle host, out nint result, out nint error);
    [DllImport(Library)] internal static extern Status oaf_guard_settle(Handle engine, byte[] options, out nint error);

    [DllImport(Library)] internal static extern Status oaf_baseline(byte[] options, Handle host, out nint result, out nint error);
    [DllImport(Library)] internal static extern Status oaf_verify_run(byte[] options, Handle host, out nint result, out nint error);
    [DllImport(Library)] internal static extern Status oaf_check_receipt(byte[] options, out nint result, out nint error);
}
