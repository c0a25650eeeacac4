#pragma once

namespace article_upsert {

// Installs the hook that upsert_support relies on. It is called once, when the library is loaded.
void install_support_hook();

} // namespace article_upsert
