using System.Buffers;
using System.Text;
using System.Text.Encodings.Web;
using System.Text.Json;
using System.Text.Json.Nodes;
using System.Text.Json.Serialization;

namespace OpenAdapt.Flow;

/// <summary>The JSON that crosses the boundary. Text that the serializer would change without a word is refused.</summary>
internal static class Json
{
    private static readonly JsonSerializerOptions ForOptions = new(Settings(allowNul: false))
    {
        PropertyNamingPolicy = JsonNamingPolicy.SnakeCaseLower,
        DefaultIgnoreCondition = JsonIgnoreCondition.WhenWritingNull,
    };

    // A stored record may hold a NUL, and its fields keep their own names.
    private static readonly JsonSerializerOptions ForRecords = Settings(allowNul: true);

    private static JsonSerializerOptions Settings(bool allowNul) => new()
    {
        MaxDepth = 256,
        Encoder = JavaScriptEncoder.UnsafeRelaxedJsonEscaping,
        Converters = { new CheckedText(allowNul), new CheckedNode(), new DatabaseNull() },
    };

    internal static T Read<T>(string json) =>
        JsonSerializer.Deserialize<T>(json, ForOptions) ?? throw new FlowException(Status.Panic, "the library's result is null");

    /// <summary>The members of all the parts, as one object with a version.</summary>
    internal static byte[] Options(params object[] parts)
    {
        var text = new StringBuilder("{\"version\":1");
        foreach (var part in parts)
        {
            ArgumentNullException.ThrowIfNull(part, "options");
            var members = Write(part, ForOptions)[1..^1];
            text.Append(members.Length > 0 ? "," : "").Append(members);
        }
        return Bytes(text.Append('}').ToString());
    }

    internal static byte[] Records(object tables) => Bytes(Write(tables, ForRecords));

    internal static byte[] Bytes(string text) => Encoding.UTF8.GetBytes(text + '\0');

    private static string Write(object value, JsonSerializerOptions settings)
    {
        try
        {
            return JsonSerializer.Serialize(value, settings);
        }
        catch (Exception why) when (why is JsonException or NotSupportedException or ArgumentException or InvalidOperationException)
        {
            throw new FlowException(Status.InvalidJson, why.Message, cause: why);
        }
    }

    internal static string Checked(string text, bool allowNul = false)
    {
        for (var rest = text.AsSpan(); !rest.IsEmpty;)
        {
            if (Rune.DecodeFromUtf16(rest, out var rune, out var length) != OperationStatus.Done)
            {
                throw new FlowException(Status.InvalidUtf8, "a string holds half of a surrogate pair; was it cut short?");
            }
            if (rune.Value == 0 && !allowNul)
            {
                throw new FlowException(Status.InvalidInput, "a string holds a NUL; remove it");
            }
            rest = rest[length..];
        }
        return text;
    }

    private sealed class CheckedText(bool allowNul) : JsonConverter<string>
    {
        public override string? Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options) => reader.GetString();

        public override string ReadAsPropertyName(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options) =>
            reader.GetString() ?? "";

        public override void Write(Utf8JsonWriter writer, string value, JsonSerializerOptions options) =>
            writer.WriteStringValue(Checked(value, allowNul));

        public override void WriteAsPropertyName(Utf8JsonWriter writer, string value, JsonSerializerOptions options) =>
            writer.WritePropertyName(Checked(value, allowNul));
    }

    /// <summary>A node writes its own text, which would go round <see cref="CheckedText"/>.</summary>
    private sealed class CheckedNode : JsonConverter<JsonNode>
    {
        public override bool CanConvert(Type type) => typeof(JsonNode).IsAssignableFrom(type);

        public override JsonNode Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options) =>
            throw new NotSupportedException();

        public override void Write(Utf8JsonWriter writer, JsonNode node, JsonSerializerOptions options) =>
            JsonSerializer.Serialize(writer, node switch
            {
                JsonObject members => members.ToDictionary(),
                JsonArray items => items.ToList(),
                _ when node.AsValue().TryGetValue(out string? text) => text,
                _ => node.GetValue<object>(),
            }, options);
    }

    /// <summary>ADO.NET gives NULL this way, and the serializer would write it as an empty object.</summary>
    private sealed class DatabaseNull : JsonConverter<DBNull>
    {
        public override DBNull Read(ref Utf8JsonReader reader, Type type, JsonSerializerOptions options) => DBNull.Value;

        public override void Write(Utf8JsonWriter writer, DBNull value, JsonSerializerOptions options) => writer.WriteNullValue();
    }
}
