//! The runtime's words for a model's provider, as traces and the price list know them.

use super::NAMES;

/// OpenTelemetry's conventions have no name for Copilot. This is the one that its runtime's own exporter uses.
pub const COPILOT: &str = "github";

/// The price list's id for a provider. `openai` and `anthropic` have none, since they as often name a protocol.
pub fn seller(word: &str) -> Option<String> {
    let is_seller = !["openai", "anthropic", NAMES.seller].contains(&word);
    word.split('_').next().filter(|_| is_seller).map(Into::into)
}

/// The name in OpenTelemetry's conventions. A word that they spell the same way, or don't list, stays as it is.
pub fn trace_name(word: &str) -> String {
    let name = match &*word.replace(|c: char| !c.is_ascii_alphanumeric(), "") {
        "githubcopilot" | "copilot" => COPILOT,
        "azure" | "azureopenai" => "azure.ai.openai",
        "foundry" | "microsoftfoundry" | "azurefoundry" | "azureaifoundry" => "azure.ai.inference",
        "bedrock" | "awsbedrock" | "amazonbedrock" => "aws.bedrock",
        "google" => "gcp.gen_ai",
        "gemini" | "googlegemini" | "googleaistudio" => "gcp.gemini",
        "vertex" | "vertexai" | "googlevertex" => "gcp.vertex_ai",
        "mistral" | "mistralai" => "mistral_ai",
        "moonshot" | "moonshotai" => "moonshot_ai",
        "watsonx" => "ibm.watsonx.ai",
        "xai" => "x_ai",
        _ => word,
    };
    name.into()
}
