using System.Text.Json;
using System.Text.Json.Serialization;

namespace OpenAdapt.Flow;

/// <summary>What happened to the record. More may be added, so it is not an enum: treat one that you do not know as doubt.</summary>
[JsonConverter(typeof(Converter))]
public readonly record struct Outcome(string Name)
{
    public static Outcome Verified => new("VERIFIED");
    public static Outcome CompletedUnverified => new("COMPLETED_UNVERIFIED");
    public static Outcome ReconciliationRequired => new("RECONCILIATION_REQUIRED");
    public static Outcome RejectedPolicy => new("REJECTED_POLICY");
    public static Outcome HaltedBeforeEffect => new("HALTED_BEFORE_EFFECT");
    public static Outcome Canceled => new("CANCELED");
    public static Outcome FailedPlatform => new("FAILED_PLATFORM");
    /// <summary>Only of a guard.</summary>
    public static Outcome Refuted => new("REFUTED");
    /// <summary>Only of a <see cref="Standing"/>.</summary>
    public static Outcome FoundNotSaved => new("FOUND_NOT_SAVED");
    /// <summary>Only of a <see cref="ReceiptCheck"/>.</summary>
    public static Outcome NotVerified => new("NOT_VERIFIED");

    public override string ToString() => Name;

    private sealed class Converter : JsonConverter<Outcome>
    {
        public override Outcome Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options) =>
            new(reader.GetString() ?? "");

        public override void Write(Utf8JsonWriter writer, Outcome value, JsonSerializerOptions options) =>
            writer.WriteStringValue(value.Name);
    }
}
