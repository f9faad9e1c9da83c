/* Uses SimGrid's installed headers only. There are no actors, so no exception ever crosses a rank's stack.
 *
 * Platforms, links, work and the clock go through s4u, SimGrid's public interface. Flows do not, for three
 * reasons. s4u scans all communications in flight whenever one ends, which is quadratic. It needs a host for
 * each rank and every route before the first step, which a million machines cannot afford. And it cannot
 * change the weight or the cap of a running flow. So one communication between two stand-in hosts is started
 * again and again, their zone answers with the route that the caller gave, and the network action that
 * results is taken over. */
#include "simgrid/bridge.h"

#include "simgrid/releases.h"

#include <simgrid/kernel/resource/Model.hpp>
#include <simgrid/kernel/routing/NetPoint.hpp>
#include <xbt/config.hpp>

#include <cmath>
#include <csetjmp>
#include <csignal>
#include <cstring>
#include <deque>
#include <sys/mman.h>
#include <unistd.h>
#include <unordered_map>

namespace s4u = simgrid::s4u;
namespace routing = simgrid::kernel::routing;
using simgrid::kernel::resource::Action;
using simgrid::kernel::resource::Model;

namespace
{

struct GivenRoute {
    const sg_link_t *links;
    size_t there, count;
    double latency_s;
};

struct GivenRoutes : routing::NetZoneImpl {
    const routing::NetPoint *source = nullptr;
    GivenRoute given = {};

    GivenRoutes() : NetZoneImpl("gradlab routes")
    {
    }

    void get_local_route(const routing::NetPoint *from, const routing::NetPoint *, routing::Route *into,
                         double *latency_s) override
    {
        size_t first = from == source ? 0 : given.there, end = from == source ? given.there : given.count;
        into->link_list_.reserve(end - first);
        for (size_t i = first; i < end; i++)
            into->link_list_.push_back(given.links[i]->get_impl());
        if (latency_s)
            *latency_s += given.latency_s;
    }
};

struct Bridge {
    s4u::Engine *engine;
    Model *network, *processors;
    GivenRoutes *zone;
    s4u::CommPtr starter;
    std::set<s4u::Activity *> vetoed; /* while it is not empty, a run of the engine is one step */
    std::deque<void *> ended_flows;
    std::vector<s4u::Link *> found_links;
    size_t links_added;

    std::unordered_map<int, s4u::ExecPtr> work; /* by rank */
    std::vector<s4u::ExecPtr> cancelled_work;   /* the engine looks at it until its next step */
    std::deque<int> ended_work;
    std::deque<std::pair<s4u::Host *, bool>> changed_hosts;

    int log;
    std::string complaint;
    sigjmp_buf *on_abort;
    struct sigaction usual_abort;
} * state;

void catch_abort(int)
{
    if (state->on_abort)
        siglongjmp(*state->on_abort, 1);
    sigaction(SIGABRT, &state->usual_abort, nullptr);
    raise(SIGABRT);
}

/* Neither is inlined, so that the function that longjmp returns to has no variables to lose. */
[[gnu::noinline]] void complain_from_log()
{
    fflush(nullptr);
    char logged[500] = "";
    bool told = pread(state->log, logged, sizeof logged - 1, 0) > 1;
    state->complaint = told ? std::string(logged, strcspn(logged, "\n")) : "SimGrid gave up";
}

template <class Call> [[gnu::noinline]] void attempt(const Call &call)
{
    state->complaint.clear();
    try {
        call();
    } catch (const std::exception &refusal) {
        state->complaint = refusal.what();
    }
}

template <class Call> bool guarded(const Call &call)
{
    sigjmp_buf on_abort;
    state->on_abort = &on_abort;
    if (sigsetjmp(on_abort, 0))
        complain_from_log();
    else
        attempt(call);
    state->on_abort = nullptr;
    return state->complaint.empty();
}

/* SimGrid's log goes to a file in memory, and the program keeps its own handling of signals. */
void create_engine()
{
    state->log = memfd_create("simgrid log", MFD_CLOEXEC);
    std::string logging = "root.thresh:critical root.fmt:%m%n root.app:file:/proc/self/fd/";
    xbt_log_no_loc = 1;
    xbt_log_control_set((logging + std::to_string(state->log)).c_str());
    const int signals[] = {SIGINT, SIGSEGV, SIGBUS};
    struct sigaction before[3], on_abort = {};
    for (int i = 0; i < 3; i++)
        sigaction(signals[i], nullptr, &before[i]);
    char name[] = "gradlab", no_cleanup[] = "--cfg=debug/clean-atexit:no",
         *words[] = {name, no_cleanup, nullptr};
    int count = 2;
    state->engine = new s4u::Engine(&count, words);
    for (int i = 0; i < 3; i++)
        sigaction(signals[i], &before[i], nullptr);
    on_abort.sa_handler = catch_abort;
    on_abort.sa_flags = SA_NODEFER; /* the handler never returns to unblock it */
    sigaction(SIGABRT, &on_abort, &state->usual_abort);
}

void collect_ended_flows(double)
{
    /* A clock that rounding took just past an action's end would never meet it. */
    for (Model *model : {state->network, state->processors}) {
        auto &ends = model->get_action_heap();
        while (!ends.empty() && ends.top_date() < s4u::Engine::get_clock())
            model->update_actions_state(ends.top_date(), 0);
    }
    while (Action *action = state->network->extract_done_action()) {
        double cost = action->get_cost();
        memcpy(&state->ended_flows.emplace_back(), &cost, sizeof(void *));
        action->unref();
    }
}

void listen()
{
    s4u::Engine::on_time_advance_cb(collect_ended_flows);
    s4u::Exec::on_completion_cb([](const s4u::Activity &work) {
        if (work.get_state() == s4u::Activity::State::FINISHED)
            state->ended_work.push_back(static_cast<int>(reinterpret_cast<intptr_t>(work.get_data<void>())));
    });
    auto tell = [](const s4u::Host &host) {
        state->changed_hosts.emplace_back(const_cast<s4u::Host *>(&host), !host.is_on());
    };
    release::on_host_switched(tell);
    s4u::Host::on_speed_change_cb(tell);
}

Model *model_named(const char *name)
{
    for (Model *model : state->engine->get_all_models())
        if (model->get_name() == name)
            return model;
    throw std::runtime_error(std::string("this SimGrid has no model ") + name);
}

/* The zone has no parent, so it is never sealed and can gain links during the run. */
void create_stand_ins()
{
    const routing::NetZoneImpl *root = release::root_zone(*state->engine);
    state->network = model_named("Network_CM02");
    state->processors = model_named("Cpu_Cas01");
    state->zone = new GivenRoutes;
    state->zone->set_network_model(root->get_network_model());
    state->zone->set_cpu_pm_model(root->get_cpu_pm_model());
    s4u::Host *source = (state->zone->*release::add_host)("gradlab source", {1})->seal();
    s4u::Host *target = (state->zone->*release::add_host)("gradlab target", {1})->seal();
    state->zone->source = source->get_netpoint();
    state->starter = s4u::Comm::sendto_init(source, target);
    state->vetoed.insert(state->starter.get());
    state->engine->track_vetoed_activities(&state->vetoed);
}

Action &start_action(const GivenRoute &route)
{
    state->zone->given = route;
    state->starter->set_state(s4u::Activity::State::INITED);
    state->starter->set_payload_size(1)->start();
    Action &action = state->network->get_started_action_set()->back();
    action.set_activity(nullptr);
    return action;
}

template <class Item> Item take_first(std::deque<Item> &items)
{
    Item first = items.front();
    items.pop_front();
    return first;
}

} // namespace

bool bridge_open(const char *settings, const char *platform_file, const char *folder)
{
    xbt_assert(!state, "a process has one engine");
    state = new Bridge();
    create_engine();
    return guarded([=] {
        s4u::Engine::set_config(release::clock_precision, 1e-15);
        s4u::Engine::set_config("network/model:CM02 network/TCP-gamma:0");
        s4u::Engine::set_config(settings);
        if (platform_file) {
            /* As a default, so that the file can add a path of its own. */
            simgrid::config::set_default<std::string>("path", folder);
            state->engine->load_platform(platform_file);
        }
        create_stand_ins();
        state->engine->seal_platform();
        listen();
    });
}

const char *bridge_complaint(void)
{
    return state->complaint.c_str();
}

bool bridge_step(double until_s)
{
    return guarded([=] {
        state->engine->run_until(std::isinf(until_s) ? -1 : until_s);
        state->cancelled_work.clear();
    });
}

bool bridge_find_route(sg_host_t from, sg_host_t to, bridge_route *route)
{
    return guarded([=] {
        state->found_links.clear();
        route->latency_s = 0;
        from->route_to(to, state->found_links, &route->latency_s);
        route->links = state->found_links.data();
        route->count = state->found_links.size();
    });
}

bool bridge_link_is_wireless(sg_link_t link)
{
    return link->get_sharing_policy() == s4u::Link::SharingPolicy::WIFI;
}

bool bridge_link_is_on(sg_link_t link)
{
    return link->is_on();
}

/* The engine stops only for the events of links that are in use, so this one gets an action that never runs.
 */
bool bridge_watch_link(sg_link_t link)
{
    return guarded([=] {
        Action &idler = start_action({&link, 1, 1, 1});
        idler.suspend();
        idler.set_state(Action::State::FAILED); /* so that the link going off has nothing to cancel */
    });
}

sg_host_t bridge_take_changed_host(bool *switched_off)
{
    if (state->changed_hosts.empty())
        return nullptr;
    *switched_off = state->changed_hosts.front().second;
    return take_first(state->changed_hosts).first;
}

sg_link_t bridge_add_link(double bandwidth_Bps, bool shared)
{
    s4u::Link *link = (state->zone->*release::add_link)(
        "gradlab link " + std::to_string(state->links_added++), {bandwidth_Bps});
    if (!shared)
        link->set_sharing_policy(s4u::Link::SharingPolicy::FATPIPE);
    return link->seal();
}

bridge_flow *bridge_start_flow(const sg_link_t *links, size_t there, size_t count, double size_bytes,
                               void *token)
{
    Action *action = nullptr;
    guarded([=, &action] {
        action = &start_action({links, there, count, 0});
        action->set_remains(size_bytes);
        /* An action has no user data, but the network model never reads its cost. A map would be slower. */
        double cost = 0;
        memcpy(&cost, &token, sizeof token);
        action->set_cost(cost);
    });
    return reinterpret_cast<bridge_flow *>(action);
}

double bridge_flow_left_bytes(bridge_flow *flow)
{
    return reinterpret_cast<Action *>(flow)->get_remains();
}

void bridge_weigh_flow(bridge_flow *flow, double penalty, double most_Bps)
{
    auto *action = reinterpret_cast<Action *>(flow);
    action->set_bound(std::isinf(most_Bps) ? -1 : most_Bps);
    action->set_sharing_penalty(penalty);
}

double bridge_cancel_flow(bridge_flow *flow)
{
    auto *action = reinterpret_cast<Action *>(flow);
    double left_bytes = action->get_remains();
    action->unref();
    return left_bytes;
}

void *bridge_take_ended_flow(void)
{
    return state->ended_flows.empty() ? nullptr : take_first(state->ended_flows);
}

bool bridge_start_work(int rank, sg_host_t host, double flops)
{
    return guarded([=] {
        s4u::ExecPtr &work = state->work[rank] = s4u::Exec::init();
        work->set_data(reinterpret_cast<void *>(intptr_t{rank}));
        work->set_flops_amount(flops)->set_host(host)->start();
    });
}

double bridge_cancel_work(int rank)
{
    const s4u::ExecPtr &work = state->work.at(rank);
    double left_flops = work->get_remaining();
    work->suspend(); /* or it would keep its core until the next step has ended */
    work->cancel();
    state->cancelled_work.push_back(work);
    return left_flops;
}

int bridge_take_ended_work(void)
{
    return state->ended_work.empty() ? -1 : take_first(state->ended_work);
}
