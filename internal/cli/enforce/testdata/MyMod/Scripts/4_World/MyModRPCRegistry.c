class MyModRPCRegistry
{
    static bool Register()
    {
        bool ok = RaG_RPCService.RegisterRange("MyMod", 24173000, 24173099);

        if (ok && !RaG_RPCService.RegisterRPC("MyMod", "Config", MyModRPC.CONFIG,
            RaG_RPCDirection.SERVER_TO_CLIENT, "PlayerBase"))
            ok = false;

        return ok && RaG_RPCService.RegisterRPC(
            "MyMod", "Interact", MyModRPC.INTERACT, RaG_RPCDirection.CLIENT_TO_SERVER,
            "MyModInteractable", true, true, false, 500, 3.0
        );
    }
};
