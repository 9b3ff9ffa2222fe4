// Part of postillion.hpp: choosing among a host's own components.
#ifndef POSTILLION_SELECTOR_HPP
#define POSTILLION_SELECTOR_HPP

#include "context.hpp"

#include <list>
#include <optional>

namespace pst {

/// What a component's query returns when it can run.
template <class Module> struct Offer {
    int priority;
    Module module;
};

template <class Module> struct Choice {
    std::string name;
    int priority;
    Module &module; // owned by the selector
};

/// Owns a pst_selector, and the modules that its components offer.
template <class Module> class Selector {
  public:
    explicit Selector(const std::string &framework, const std::string &settings = {}) {
        pst_selector *selector;
        check(pst_selector_create(framework.c_str(), settings.c_str(), &selector));
        selector_.reset(selector);
    }

    /// `query()` returns an Offer<Module>, or std::nullopt to decline.
    void add(const std::string &name, std::function<std::optional<Offer<Module>>()> query) {
        std::list<Component> added;
        Component &component = added.emplace_back();
        component.query = std::move(query);
        check(pst_selector_register(handle(), name.c_str(), component.query ? ask : nullptr,
                                    &component));
        components_.splice(components_.end(), added);
    }

    /// Asks each component, the first time, and returns the offers by falling priority. A query
    /// that throws has declined, and its exception is rethrown from here.
    std::vector<Choice<Module>> select() {
        check(pst_select(handle(), nullptr));
        return choices();
    }

    /// The same, collectively, so that all ranks get one result.
    std::vector<Choice<Module>> select(Context &context) {
        detail::shared(context)->run([&] { return pst_select(handle(), context.handle()); });
        return choices();
    }

    pst_selector *handle() const noexcept { return selector_.get(); }

  private:
    struct Component {
        std::function<std::optional<Offer<Module>>()> query{};
        std::optional<Module> module{};
        std::exception_ptr thrown{};
    };

    static int ask(void *user, int *priority, void **module) noexcept {
        auto &component = *static_cast<Component *>(user);
        try {
            std::optional<Offer<Module>> offer = component.query();
            if (!offer) return 1;
            *priority = offer->priority;
            *module = std::addressof(component.module.emplace(std::move(offer->module)));
            return 0;
        } catch (...) {
            component.thrown = std::current_exception();
            return 1;
        }
    }

    std::vector<Choice<Module>> choices() {
        std::exception_ptr first;
        for (Component &component : components_)
            if (auto thrown = std::exchange(component.thrown, nullptr); !first) first = thrown;
        if (first) std::rethrow_exception(first);
        std::vector<Choice<Module>> choices;
        for (const pst_choice &choice : detail::collect(pst_selector_choice, handle()))
            choices.push_back(
                {choice.name, choice.priority, *static_cast<Module *>(choice.module)});
        return choices;
    }

    std::list<Component> components_{}; // a list, since the library points to them
    detail::Owner<pst_selector, pst_selector_destroy> selector_{};
};

} // namespace pst

#endif
