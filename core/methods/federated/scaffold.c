/* SCAFFOLD (Karimireddy et al. 2020) steps along g - c_i + c, where c_i estimates the client's own gradient
 * and c is the mean of all clients' c_i, by samples. That takes out the drift of unlike clients.
 *
 * The new c_i is the mean of the round's gradients. Under SGD with K steps of size eta that equals the
 * paper's c_i - c - move / (K eta), and it stays right under other optimizers and schedules.
 *
 * A c_i that is many rounds old adds noise, on which a neural network diverges at the usual step. */
#include "gradlab/method.h"

static gradlab_tensor own_control(const gradlab_client *client)
{
    return gradlab_remember_like(client->state, "control", &client->parameters);
}

static double correct(const gradlab_client *client, const gradlab_tensor *gradient)
{
    gradlab_tensor own = own_control(client);
    gradlab_add(gradient, -1, &own);
    gradlab_add(&client->answer, 1 / (double)client->steps, gradient);
    gradlab_add(gradient, 1, &client->shared);
    return 4.0 * (double)gradient->count;
}

/* The answer is by now the change of c_i. */
static double finish(const gradlab_client *client)
{
    gradlab_tensor own = own_control(client);
    gradlab_add(&own, 1, &client->answer);
    return (double)own.count;
}

const gradlab_method method_scaffold = {
    .about = {"scaffold", "federated averaging whose clients correct their gradients for their own drift",
              .reads = GRADLAB_FEDERATION_OPTIONS " deadline"},
    .federation = &(const gradlab_federation){
        .correct = correct, .finish = finish, .step_share = 0.5, .shares_vector = true}};
