//! The selector, for a host's own components.

use std::cell::{OnceCell, RefCell, RefMut};
use std::ffi::{CString, c_char, c_int, c_void};

use super::context::ContextHandle;
use super::guard::{Handle, Status, guard, handle, output, query, text};
use crate::error::{Result, bail, error};
use crate::memory;
use crate::select::Answer;
use crate::select::host::HostSelection;

/// A host's components of one kind, and the choice among them.
pub struct SelectorHandle {
    /// Borrowed while the queries run, which is how a call from one of them is noticed.
    core: RefCell<HostSelection<*mut c_void>>,
    /// The result, with the names that it points to.
    choices: OnceCell<Vec<(ChoiceView, CString)>>,
}

impl Handle for SelectorHandle {
    const NAME: &'static str = "selector";
}

impl SelectorHandle {
    fn core(&self) -> Result<RefMut<'_, HostSelection<*mut c_void>>> {
        let refusal = |_| error!(State, "a query may not change the selector that is asking it");
        self.core.try_borrow_mut().map_err(refusal)
    }
}

/// A component that offered a module.
#[repr(C)]
pub struct ChoiceView {
    /// In lower case.
    pub name: *const c_char,
    pub module: *mut c_void,
    pub priority: i32,
}

/// Asks a component whether it can run. It offers by storing a priority and a module other than
/// NULL, and returning 0. Anything else declines.
pub type QueryFn = Option<
    unsafe extern "C" fn(
        user: *mut c_void,
        priority: *mut c_int,
        module: *mut *mut c_void,
    ) -> c_int,
>;

unsafe fn required(name: *const c_char) -> Result<String> {
    // SAFETY: the caller's promise.
    let name = unsafe { text(name) }.ok_or_else(|| error!(Argument, "the name is NULL"))?;
    memory::text(name).map(String::from)
}

/// Makes a selector for the kind of component that `framework` names, such as "mapper". It needs
/// no context. `settings`, which may be NULL, takes `mapper=a,b`, `mapper=^a`,
/// `mapper_a_priority=N` and `verbose=5`. The variables `PST_SELECT_MAPPER`,
/// `PST_SELECT_MAPPER_A_PRIORITY` and `PST_VERBOSE` override them.
///
/// `PST_ERROR_ARGUMENT`: settings cannot spell the name. `PST_ERROR_SETTING`: a bad setting.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_selector_create(
    framework: *const c_char,
    settings: *const c_char,
    out: *mut *mut SelectorHandle,
) -> Status {
    // SAFETY: the header's conventions make the caller answer for the pointers.
    guard("pst_selector_create", || unsafe {
        let out = output(out, "out")?.write(std::ptr::null_mut());
        let settings = memory::text(text(settings).unwrap_or_default())?;
        let core = HostSelection::new(&required(framework)?, &settings)?.into();
        *out = Box::into_raw(memory::boxed(SelectorHandle { core, choices: OnceCell::new() })?);
        Ok(())
    })
}

/// Adds a component, before `pst_select`. Its name has letters, digits, `_`, `-` and `.`, and
/// their case is ignored. One whose `query` is NULL is skipped.
///
/// `PST_ERROR_ARGUMENT`: the name is bad or taken. `PST_ERROR_STATE`: `pst_select` has been called.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_selector_register(
    selector: *mut SelectorHandle,
    name: *const c_char,
    query: QueryFn,
    user: *mut c_void,
) -> Status {
    guard("pst_selector_register", || {
        // SAFETY: the header's conventions make the caller answer for the handle and the name.
        let (selector, name) = unsafe { (handle(selector)?, required(name)?) };
        if selector.choices.get().is_some() {
            bail!(State, "the choice has been made; register {name:?} before pst_select");
        }
        let ask = query.map(|query| -> Box<dyn Fn() -> _> {
            Box::new(move || {
                let (mut priority, mut module) = (0, std::ptr::null_mut());
                // SAFETY: the host answers for its function and for `user`.
                match unsafe { query(user, &mut priority, &mut module) } {
                    0 if module.is_null() => Answer::Decline("its query gave no module".into()),
                    0 => Answer::Offer { priority, module, reason: String::new() },
                    status => Answer::Decline(format!("its query returned {status}")),
                }
            })
        });
        selector.core()?.register(&name, ask)
    })
}

/// Asks each component that the settings allow, once, and ranks those that offer by falling
/// priority, with ties in order of registration. There may be none. A second call does nothing.
///
/// With a NULL `context` it is local. Otherwise it is collective, and every rank gets the same
/// ranking: a component must offer on all ranks, and has the lowest priority that it offered.
///
/// `PST_ERROR_SETTING`: a setting names no component. `PST_ERROR_MISMATCH`: the ranks differ in
/// their components or settings.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_select(
    selector: *mut SelectorHandle,
    context: *mut ContextHandle,
) -> Status {
    guard("pst_select", || {
        // SAFETY: the header's conventions make the caller answer for both handles.
        let (selector, context) = unsafe { (handle(selector), context.as_ref()) };
        let context = context.map(|context| &*context.core);
        let selector = selector.map_err(|error| HostSelection::<()>::refuse(context, error))?;
        if selector.choices.get().is_some() {
            return Ok(());
        }
        let selection = selector.core()?.select(context)?;
        let choices = selection.ranked().iter().map(|choice| {
            let name = CString::new(choice.name.as_str()).unwrap_or_default();
            (
                ChoiceView {
                    name: name.as_ptr(),
                    module: choice.module,
                    priority: choice.priority,
                },
                name,
            )
        });
        selector.choices.get_or_init(|| choices.collect());
        Ok(())
    })
}

/// The component at `index` in the ranking, or NULL past the last and before `pst_select`. It
/// lasts as long as the selector.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_selector_choice(
    selector: *const SelectorHandle,
    index: usize,
) -> *const ChoiceView {
    let find = |selector: &SelectorHandle| {
        let choice = selector.choices.get().and_then(|choices| choices.get(index));
        choice.map_or(std::ptr::null(), |(view, _)| std::ptr::from_ref(view))
    };
    // SAFETY: the header's conventions make the caller answer for the handle.
    unsafe { query("pst_selector_choice", selector, std::ptr::null(), find) }
}

/// Frees a selector. The modules stay the host's.
#[unsafe(no_mangle)]
pub unsafe extern "C" fn pst_selector_destroy(selector: *mut SelectorHandle) -> Status {
    // SAFETY: the header's conventions make the caller answer for the handle, and give it up.
    guard("pst_selector_destroy", || unsafe {
        drop(handle(selector)?.core()?);
        drop(Box::from_raw(selector));
        Ok(())
    })
}
